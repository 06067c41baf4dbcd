#include "libthread/pause.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"

/* For seizing the threads before the pause, and for releasing them after its limit. */
#define GRACE_US (500 * RS_MILLISECOND)
#define GRACE_PER_THREAD_US 100

struct pause {
	struct rs_stop *stop;
	rs_pause_work *work;
	void *context;
	struct rs_error *err;
	int status;
	pid_t tracing_thread;
};

static int stop_and_work(struct pause *pause)
{
	/* If we may: so that threads which we release do not take the CPU from us while others
	 * still wait for theirs. This changes only the calling thread. */
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	pause->status = rs_stop_threads(pause->stop, pause->err);
	if (pause->status == RS_OK)
		pause->status = pause->work(pause->context, pause->err);
	if (pause->status == RS_OK)
		pause->status = rs_stop_check_intact(pause->stop, pause->err);
	rs_stop_release(pause->stop);
	return pause->status;
}

static void *trace(void *argument)
{
	struct pause *pause = argument;

	pause->tracing_thread = gettid();
	pause->status = stop_and_work(pause);
	return NULL;
}

void rs_pause_await_detach(pid_t tracing_thread)
{
	while (tgkill(getpid(), tracing_thread, 0) == 0)
		sched_yield();
}

static void join(pthread_t thread, const struct pause *pause)
{
	for (;;) {
		struct timespec limit = rs_timespec(rs_now_us() + RS_REAP_EVERY_US);

		if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &limit) != ETIMEDOUT)
			break;
		rs_stop_reap_killed();
	}
	rs_pause_await_detach(pause->tracing_thread);
}

static int run_on_thread(struct pause *pause)
{
	sigset_t all;
	sigset_t before;
	pthread_t thread;

	/* Both threads: the tracing one waits for SIGCHLD, and no handler may lengthen the pause.
	 */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failure = pthread_create(&thread, NULL, trace, pause);

	if (failure == 0)
		join(thread, pause);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return failure ? rs_fail_os(pause->err, failure, "cannot start a thread") : pause->status;
}

static int run_bounded(int (*run)(struct pause *), struct rs_stop *stop, rs_pause_work *work,
		       void *context, struct rs_error *err)
{
	struct pause pause = { .stop = stop, .work = work, .context = context, .err = err };
	struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec deadline = {
		.it_value = rs_timespec(stop->max_pause_us + GRACE_US +
					stop->tracees.capacity * GRACE_PER_THREAD_US),
	};
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &death, &timer) < 0)
		return rs_fail_os(err, errno, "cannot create the timer that bounds the pause");
	int status = timer_settime(timer, 0, &deadline, NULL) == 0
			     ? run(&pause)
			     : rs_fail_os(err, errno, "cannot set the timer that bounds the pause");

	timer_delete(timer);
	return status;
}

int rs_pause(struct rs_stop *stop, rs_pause_work *work, void *context, struct rs_error *err)
{
	return run_bounded(run_on_thread, stop, work, context, err);
}

int rs_pause_here(struct rs_stop *stop, rs_pause_work *work, void *context, struct rs_error *err)
{
	return run_bounded(stop_and_work, stop, work, context, err);
}
