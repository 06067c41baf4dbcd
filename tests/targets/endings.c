/* Ends in the way that its argument names. However it ends, it has leaked the blocks that it
 * declares, and other blocks are held only by the stacks of threads that still live. */
#include <errno.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target.h"

enum {
	ROUNDS = 500
};

static char *program;
static _Atomic int handled;

static void *hold(void *unused)
{
	slot held = live(200);

	scrub();
	for (parked++; held;)
		pause();
	return unused;
}

static void *nothing(void *unused)
{
	return unused;
}

static void *exit_process(void *unused)
{
	(void)unused;
	exit(0);
}

static void *exit_last(void *unused)
{
	await_state(getpid(), 'Z');
	syscall(SYS_exit, 0);
	return unused;
}

static void *replace_program(void *unused)
{
	CHECK(execl(program, program, "return", NULL) == 0);
	return unused;
}

static pthread_t start(void *(*body)(void *))
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
	return thread;
}

static void count(int signal)
{
	handled += signal > SIGSYS; /* a real-time one */
}

static void count_signals(void)
{
	signal(SIGRTMIN, count);
	for (int i = 0; i < ROUNDS; i++)
		CHECK(raise(SIGRTMIN) == 0);
	CHECK(handled == ROUNDS);
}

static int is_traced(void *unused)
{
	char status[4096] = "";

	(void)unused;
	CHECK(read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0);
	return !strstr(status, "TracerPid:\t0\n");
}

static void start_children(void)
{
	static char stack[65536];
	int status;

	for (int signal = 0; signal <= SIGCHLD; signal += SIGCHLD) {
		pid_t child = clone(is_traced, stack + sizeof stack, signal, NULL);

		CHECK(waitpid(child, &status, __WALL) == child && status == 0);
	}
}

static void wait_through_ignored_signal(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int ends[2], poller = epoll_create1(0);

	CHECK(pipe(ends) == 0 && epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event) == 0);
	if (fork() == 0) {
		await_state(getppid(), 'S');
		kill(getppid(), SIGWINCH);
		usleep(50000);
		_exit(write(ends[1], "", 1) != 1);
	}
	CHECK(epoll_wait(poller, &event, 1, -1) == 1);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	const char *way = argv[1];

	program = argv[0];
	if (strncmp(way, "exec", 4) != 0)
		control();
	scrub();
	if (strcmp(way, "last-thread") == 0) {
		start(exit_last);
		syscall(SYS_exit, 0);
	}
	spawn(hold);
	spawn(hold);
	if (strcmp(way, "thread-exit") == 0)
		pthread_join(start(exit_process), NULL);
	if (strcmp(way, "exec-main") == 0)
		replace_program(NULL);
	if (strcmp(way, "exec-thread") == 0)
		pthread_join(start(replace_program), NULL);
	for (int i = 0; strcmp(way, "churn") == 0 && i < ROUNDS; i++)
		pthread_join(start(nothing), NULL);
	if (strcmp(way, "kill") == 0)
		raise(SIGKILL);
	if (strcmp(way, "signals") == 0)
		count_signals();
	if (strcmp(way, "children") == 0)
		start_children();
	if (strcmp(way, "ignored-signal") == 0)
		wait_through_ignored_signal();
	if (strcmp(way, "abort") == 0 && setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) == 0)
		abort();
	return strcmp(way, "fail") == 0 ? 7 : 0;
}
