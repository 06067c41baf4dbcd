/* A thread sleeps in epoll_wait and, having no signal handlers, takes EINTR for an error.
 * The kernel does not restart this call after a ptrace stop, so the scanner has to: the call
 * must return only when stdin closes. The block on that thread's stack is live. */
#include "target.h"
#include <sys/epoll.h>

static _Atomic pid_t sleeper;

static void *worker(void *arg)
{
	struct epoll_event event = { .events = EPOLLRDHUP };
	int poller = epoll_create1(0);
	CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event) ==
	      0); /* stdin must be a pipe or socket */
	slot held = root(live(48));
	scrub();
	sleeper = gettid();
	parked++;
	if (epoll_wait(poller, &event, 1, -1) != 1)
		harmed = 1;
	free(held);
	return arg;
}

int main(void)
{
	spawn(worker);
	await_state(sleeper, 'S');
	control();
	ready();
	return verdict();
}
