#include "cli/commands/watch/pace.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "cli/session/session.h"

#define DEFAULT_PERIOD_US (60 * RS_SECOND)
#define MILLION 1000000

static enum exit_status open_process(struct pace *pace, pid_t pid)
{
	pace->process = pid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
	if (pace->process >= 0 || pid == 0)
		return EXIT_DONE;
	if (errno == ESRCH)
		return fail(EXIT_FAILED, "there is no process %d; check the id with `ps`", pid);
	return fail(EXIT_FAILED, "cannot watch %d: %s; give the id of a process, not of a thread",
		    pid, strerror(errno));
}

static enum exit_status catch_signals(struct pace *pace)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	pace->signals = signalfd(-1, &signals, SFD_CLOEXEC);
	if (pace->signals < 0)
		return fail(EXIT_FAILED,
			    "cannot wait for signals: %s; raise the limit on open files",
			    strerror(errno));
	session_abandon_on(pace->signals);
	return EXIT_DONE;
}

enum exit_status pace_begin(struct pace *pace, pid_t process)
{
	enum exit_status status = open_process(pace, process);
	uint64_t chance = 0;

	pace->period_us = pace->period_us ? pace->period_us : DEFAULT_PERIOD_US;
	/* So that the replicas of a service are not all stopped at once. */
	if (pace->stagger && getentropy(&chance, sizeof chance) < 0)
		chance = rs_calendar_us();
	pace->round_us = pace->start_us = rs_now_us() + chance % pace->period_us;
	return status == EXIT_DONE ? catch_signals(pace) : status;
}

/* With a time in the past, it only looks. */
static enum ending wait_until(const struct pace *pace, uint64_t until_us)
{
	struct pollfd events[] = { { .fd = pace->process, .events = POLLIN },
				   { .fd = pace->signals, .events = POLLIN } };

	do {
		struct timespec left = rs_timespec(until_us - rs_min(until_us, rs_now_us()));

		if (ppoll(events, RS_COUNT(events), &left, NULL) > 0)
			return events[0].revents ? ENDING_PROCESS : ENDING_SIGNAL;
	} while (rs_now_us() < until_us);
	return ENDING_NONE;
}

enum ending pace_await_turn(const struct pace *pace, size_t index, size_t count)
{
	uint64_t place_us = pace->stagger ? pace->period_us / count * index : 0;

	return wait_until(pace, rs_max(pace->round_us + place_us, pace->rested_us));
}

enum ending pace_wait(const struct pace *pace, uint64_t microseconds)
{
	return wait_until(pace, rs_now_us() + microseconds);
}

void pace_charge(struct pace *pace, uint64_t pause_us)
{
	if (pace->pause_ppm)
		pace->rested_us = rs_now_us() + pause_us * MILLION / pace->pause_ppm - pause_us;
}

/* Rounds that a slow one has overrun are left out, not made up for. */
void pace_end_round(struct pace *pace)
{
	pace->round_us = pace->start_us +
			 ((rs_now_us() - pace->start_us) / pace->period_us + 1) * pace->period_us;
}
