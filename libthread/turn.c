#include "libthread/turn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/file.h>

#include "base/clock.h"
#include "libthread/pause.h"
#include "libthread/proc.h"

/* Anyone can take the lock. One who then traces nothing for this long is not waited for. */
#define IDLE_HOLDER_US (500 * RS_MILLISECOND)

enum {
	LOOK_EVERY_MS = 2 /* which also lets the process run between two stops */
};

int rs_turn_take(const struct rs_target *target, uint64_t patience_us, struct rs_error *err)
{
	return rs_turn_take_again(target, &(int){ -1 }, patience_us, err);
}

int rs_turn_take_again(const struct rs_target *target, int *kept, uint64_t patience_us,
		       struct rs_error *err)
{
	int lock = *kept >= 0 ? *kept : rs_proc_open(target->dir, O_DIRECTORY, "task");
	uint64_t began = rs_now_us();
	uint64_t last_traced = began;
	struct rs_proc_text status;

	*kept = -1;
	if (lock < 0)
		return rs_target_ended(target, err);
	while (flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
	       rs_now_us() - last_traced < IDLE_HOLDER_US) {
		if (rs_now_us() - began > patience_us) {
			close(lock);
			return rs_fail(err, RS_EBUSY,
				       "other clients have kept process %d (%s) busy for %.3g s; "
				       "try again "
				       "when they have finished",
				       target->known_as, target->name, (double)patience_us / 1e6);
		}
		rs_proc_read(&status, target->dir, "status");
		if (rs_proc_number(&status, "TracerPid", 10, 0) != 0)
			last_traced = rs_now_us();
		poll(NULL, 0, LOOK_EVERY_MS);
	}
	return lock;
}

void rs_turn_end(int *turn, int *kept)
{
	if (flock(*turn, LOCK_UN) < 0)
		rs_close(turn);
	*kept = *turn;
	*turn = -1;
}

struct last_turn {
	pid_t tracing_thread;
	int lock;
};

static void *end_turn(void *argument)
{
	RS_AUTO_FREE void *owned = argument;
	const struct last_turn *last = owned;

	rs_pause_await_detach(last->tracing_thread);
	close(last->lock);
	return NULL;
}

void rs_turn_end_after_thread(int *turn)
{
	struct last_turn *last = malloc(sizeof *last);
	pthread_t thread;

	if (last)
		*last = (struct last_turn){ gettid(), *turn };
	if (last && pthread_create(&thread, NULL, end_turn, last) == 0) {
		pthread_detach(thread);
		*turn = -1;
	} else { /* at worst, another client is told to try again */
		free(last);
		rs_close(turn);
	}
}
