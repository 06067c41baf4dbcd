#include "base/leash.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"

static struct rs_permit *own_permit;
static int own_bell;

static _Thread_local struct {
	timer_t timer;
	volatile sig_atomic_t resting;
	volatile sig_atomic_t missed; /* the timer expired meanwhile */
} self;

void rs_permit_issue(struct rs_permit *permit)
{
	permit->serial++;
	permit->asked = false;
	syscall(SYS_futex, &permit->serial, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

static void look_again_at(uint64_t when_us)
{
	uint64_t now_us = rs_now_us();
	uint64_t us = rs_max(when_us, now_us + RS_LEASH_GRACE_US) - now_us;
	struct itimerspec once = { .it_value = { (time_t)(us / RS_SECOND),
						 (long)(us % RS_SECOND * 1000) } };

	timer_settime(self.timer, 0, &once, NULL);
}

static void ask(void)
{
	if (!atomic_exchange(&own_permit->asked, true) && send(own_bell, "", 1, MSG_NOSIGNAL) < 0)
		_exit(EXIT_FAILURE);
}

static void look(void)
{
	struct rs_permit *permit = own_permit;
	uint32_t serial = permit->serial;

	/* The time limit is for a request that crossed the last permit. */
	while (rs_now_us() >= permit->until_us && permit->serial == serial && !permit->refused) {
		ask();
		syscall(SYS_futex, &permit->serial, FUTEX_WAIT, serial,
			&(struct timespec){ .tv_nsec = 1000000 }, NULL, 0);
	}
	if (permit->refused)
		_exit(EXIT_FAILURE);
	bool due = rs_now_us() >= permit->renew_us;

	if (due)
		ask();
	look_again_at(due ? permit->until_us : permit->renew_us);
}

static void on_timer(int signal_number)
{
	int saved = errno;

	(void)signal_number;
	if (self.resting) {
		self.missed = true;
		/* Once, so that a question that follows soon need not wait in the middle of a hold.
		 */
		if (rs_now_us() >= own_permit->renew_us)
			ask();
	} else {
		look();
	}
	errno = saved;
}

bool rs_leash_attach(struct rs_permit *permit, int bell)
{
	const struct sigaction action = { .sa_handler = on_timer, .sa_flags = SA_RESTART };
	sigset_t alarm;

	own_permit = permit;
	own_bell = bell;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	return sigaction(SIGALRM, &action, NULL) == 0 &&
	       sigprocmask(SIG_UNBLOCK, &alarm, NULL) == 0 && rs_leash_thread_begin();
}

bool rs_leash_thread_begin(void)
{
	if (!own_permit)
		return true;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGALRM,
				  ._sigev_un._tid = gettid() };

	if (timer_create(CLOCK_MONOTONIC, &event, &self.timer) < 0)
		return false;
	look();
	return true;
}

void rs_leash_thread_end(void)
{
	self.resting = true;
	if (own_permit)
		timer_delete(self.timer);
}

void rs_leash_rest(bool resting)
{
	self.resting = resting;
	if (resting || !self.missed)
		return;
	self.missed = false;
	/* So that a quick question, such as a collector's, does not wait for a permit. */
	if (rs_now_us() < own_permit->until_us + RS_LEASH_FRESH_US && !own_permit->refused)
		look_again_at(own_permit->renew_us);
	else
		look();
}

void rs_leash_forecast(uint64_t bytes)
{
	if (own_permit)
		own_permit->forecast = bytes;
}

void rs_leash_expect_more(uint64_t bytes)
{
	if (own_permit)
		own_permit->more += bytes;
}
