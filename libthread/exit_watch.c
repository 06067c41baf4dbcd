#include "libthread/exit_watch.h"

#include <poll.h>

#include "libthread/pause.h"
#include "libthread/tracing.h"

#define CLIENT_POLL_US (50 * RS_MILLISECOND)

enum {
	NEWS_AT_A_TIME = 64 /* before the caller gets a look in */
};

struct capture {
	rs_exit_work *work;
	void *context;
	struct rs_image *image;
};

/* False if there is no more news for now. */
static bool follow(struct rs_exit_watch *watch)
{
	struct pollfd client = { .fd = watch->client, .events = POLLRDHUP };
	siginfo_t info;

	if (poll(&client, 1, 0) > 0)
		rs_error_set(&watch->failure, RS_EDAEMON, 0, "the client has gone");
	for (int i = 0; i < NEWS_AT_A_TIME && watch->failure.code == RS_OK; i++) {
		if (rs_trace_peek(P_ALL, 0, &info) < 0 || info.si_pid == 0)
			return false;
		rs_family_on_news(&watch->family, &info, &watch->failure);
	}
	return true;
}

static void *trace(void *argument)
{
	struct rs_exit_watch *watch = argument;

	pthread_mutex_lock(&watch->lock);
	watch->tracing_thread = gettid();
	while (!watch->ending && watch->failure.code == RS_OK) {
		bool busy = follow(watch);

		if (watch->errand && (watch->outcome = watch->errand(watch)) != RS_EAGAIN) {
			watch->errand = NULL;
			busy = true; /* it may have taken a SIGCHLD */
			pthread_cond_signal(&watch->served);
		}
		pthread_mutex_unlock(&watch->lock);
		if (busy)
			sched_yield();
		else
			rs_trace_await_news(CLIENT_POLL_US);
		pthread_mutex_lock(&watch->lock);
	}
	pthread_cond_signal(&watch->served);
	pthread_mutex_unlock(&watch->lock);
	return NULL;
}

static int send_on(struct rs_exit_watch *watch, int (*errand)(struct rs_exit_watch *),
		   void *argument, struct rs_error *err)
{
	pthread_mutex_lock(&watch->lock);
	watch->errand = errand;
	watch->argument = argument;
	watch->err = err;
	pthread_kill(watch->thread, SIGCHLD);
	while (watch->errand && watch->failure.code == RS_OK)
		pthread_cond_wait(&watch->served, &watch->lock);
	int outcome = watch->errand ? (*err = watch->failure).code : watch->outcome;

	watch->errand = NULL;
	pthread_mutex_unlock(&watch->lock);
	return outcome;
}

static int seize(struct rs_exit_watch *watch)
{
	return rs_family_begin(&watch->family, *(const struct rs_target **)watch->argument,
			       watch->err);
}

int rs_exit_watch_begin(struct rs_exit_watch *watch, const struct rs_target *first,
			struct rs_error *err)
{
	sigset_t all;
	sigset_t before;

	pthread_mutex_init(&watch->lock, NULL);
	pthread_cond_init(&watch->served, NULL);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failure = pthread_create(&watch->thread, NULL, trace, watch);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (failure)
		return rs_fail_os(err, failure, "cannot start a thread");
	watch->begun = true;
	return send_on(watch, seize, (void *)&first, err);
}

static int take_turn(struct rs_exit_watch *watch)
{
	struct rs_family *family = &watch->family;

	if (watch->turn)
		rs_family_release(family, watch->turn);
	free(watch->turn);
	watch->turn = NULL;
	int settled = rs_family_settle(family, watch->err);

	if (settled < 0)
		return settled;
	if (STAILQ_EMPTY(&family->turns))
		return settled ? RS_OK : RS_EAGAIN;
	watch->turn = STAILQ_FIRST(&family->turns);
	STAILQ_REMOVE_HEAD(&family->turns, next);
	return RS_OK;
}

int rs_exit_watch_next(struct rs_exit_watch *watch, struct rs_error *err)
{
	return send_on(watch, take_turn, NULL, err);
}

static int capture_in_turn(struct rs_exit_watch *watch)
{
	const struct capture *capture = watch->argument;
	struct rs_exit_threads *threads = rs_family_waiting(&watch->family, watch->turn);
	int status = RS_EAGAIN;

	if (threads) {
		rs_exit_threads_examine(threads);
		status = capture->work(capture->context, watch->err);
	}
	if (status == RS_OK)
		status = rs_exit_threads_complete(threads, capture->image, watch->err);
	rs_family_release(&watch->family, watch->turn);
	if (status != RS_EAGAIN)
		return status;
	return rs_fail(watch->err, RS_ENOPROCESS,
		       "process %d was killed during its capture; let it exit by itself",
		       watch->turn->pid);
}

int rs_exit_watch_capture(struct rs_exit_watch *watch, rs_exit_work *work, void *context,
			  struct rs_image *image, struct rs_error *err)
{
	return send_on(watch, capture_in_turn, &(struct capture){ work, context, image }, err);
}

pid_t rs_exit_watch_fork(struct rs_exit_watch *watch)
{
	if (!watch->begun)
		return fork();
	pthread_mutex_lock(&watch->lock);
	pid_t child = fork();

	pthread_mutex_unlock(&watch->lock);
	return child;
}

void rs_exit_watch_end(struct rs_exit_watch *watch)
{
	if (watch->begun) {
		pthread_mutex_lock(&watch->lock);
		watch->ending = true;
		pthread_kill(watch->thread, SIGCHLD);
		pthread_mutex_unlock(&watch->lock);
		pthread_join(watch->thread, NULL);
		rs_pause_await_detach(watch->tracing_thread);
	}
	free(watch->turn);
	rs_family_free(&watch->family);
	*watch = (struct rs_exit_watch){ 0 };
}
