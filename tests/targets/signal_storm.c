/* A thread sends itself numbered real-time signals without pause, so an attach often catches
 * one in flight. Each must arrive once, in order, with its value, and the scan must add no
 * SIGCONT of its own. The block on that thread's stack is live. */
#include "target.h"

static _Atomic int received, done;

static void on_signal(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (number != SIGRTMIN || info->si_code != SI_QUEUE || info->si_value.sival_int != received)
		harmed = 1;
	received++;
}

static void *worker(void *arg)
{
	slot held = root(live(48));
	int sent = 0;
	scrub();
	while (!done) {
		union sigval value = { .sival_ptr = NULL };
		value.sival_int = sent;
		CHECK(pthread_sigqueue(pthread_self(), SIGRTMIN, value) == 0);
		if (++sent == 100)
			parked++;
	}
	usleep(10000);
	CHECK(received == sent);
	free(held);
	return arg;
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	CHECK(sigaction(SIGRTMIN, &action, NULL) == 0 && sigaction(SIGCONT, &action, NULL) == 0);
	spawn(worker);
	control();
	ready();
	done = 1;
	return verdict();
}
