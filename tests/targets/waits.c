/* Threads sleep in calls that a stop would end with EINTR: three without a timeout and, given an
 * argument, three with one. Two more sleep in calls that the kernel resumes by itself.
 * At the end it prints "eintr COUNT". */
#include "target.h"
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum {
	HOUR_S = 3600,
	HOUR_MS = HOUR_S * 1000,
	UNTIMED = 5,
	ALL = 8
};
static const struct timespec hour = { .tv_sec = HOUR_S };
static _Atomic int interruptions;
static int poller, sockets[2];
static sigset_t awaited;

static long wait_in(int call)
{
	struct epoll_event event;
	char byte;

	switch (call) {
	case 0:
		return epoll_wait(poller, &event, 1, -1);
	case 1:
		return epoll_pwait(poller, &event, 1, -1, &awaited);
	case 2:
		return sigwaitinfo(&awaited, NULL);
	case 3:
		return poll(NULL, 0, HOUR_MS);
	case 4:
		return nanosleep(&hour, NULL);
	case 5:
		return epoll_wait(poller, &event, 1, HOUR_MS);
	case 6:
		return sigtimedwait(&awaited, NULL, &hour);
	default:
		return recv(sockets[0], &byte, 1, 0);
	}
}

static void *waiter(void *arg)
{
	for (int call = parked++;; interruptions++)
		CHECK(wait_in(call) < 0 && errno == EINTR);
	return arg;
}

int main(int argc, char **argv)
{
	struct timeval timeout = { .tv_sec = HOUR_S };

	(void)argv;
	poller = epoll_create1(0);
	CHECK(sigaddset(&awaited, SIGUSR1) == 0 && sigprocmask(SIG_BLOCK, &awaited, NULL) == 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
	CHECK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
	while (spawned < (argc > 1 ? ALL : UNTIMED))
		spawn(waiter);
	ready();
	SAY("eintr %d\n", interruptions);
	return harmed;
}
