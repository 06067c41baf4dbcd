/* Its only thread sends itself numbered signals without pause, so that a stop often catches one in
 * flight. Each must arrive once and in order. */
#include <poll.h>

#include "target.h"

static volatile int received;

static void on_signal(int number, siginfo_t *info, void *context)
{
	(void)context;
	CHECK(number == SIGRTMIN && info->si_value.sival_int == received++);
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
	int sent = 0;

	CHECK(sigaction(SIGRTMIN, &action, NULL) == 0 && sigaction(SIGCHLD, &action, NULL) == 0);
	control();
	scrub();
	SAY("ready\n");
	while (sent % 64 != 0 || poll(&(struct pollfd){ .events = POLLIN }, 1, 0) <= 0) {
		union sigval value = { .sival_ptr = NULL };

		value.sival_int = sent++;
		CHECK(sigqueue(getpid(), SIGRTMIN, value) == 0 && received == sent);
	}
	return 0;
}
