/* Starts processes in the way that its first argument names, for `leaks --at-exit --children`.
 * `lose N` loses N blocks; most other ways have a child do that with their second argument. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char *volatile last;
static char *loser[] = { NULL, (char[]){ "lose" }, NULL, NULL };
static pthread_barrier_t started;

__attribute__((noinline)) static void lose(long count)
{
	while (count-- > 0)
		last = malloc(40);
	last = NULL;
}

static int execute(void *unused)
{
	(void)unused;
	execv(loser[0], loser);
	_exit(127);
}

static void *hold_a_block(void *unused)
{
	char *block = malloc(100);

	pthread_barrier_wait(&started);
	for (;;) {
		pause();
		__asm__ volatile("" : : "r"(block));
	}
	return unused;
}

static int await(pid_t child)
{
	int status;

	return waitpid(child, &status, __WALL) == child && WIFEXITED(status) ? WEXITSTATUS(status)
									     : 0;
}

int main(int argc, char **argv)
{
	static char stack[65536] __attribute__((aligned(16)));
	const char *way = argv[1];
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	pid_t child = -1;
	pthread_t thread;

	loser[0] = argv[0];
	loser[2] = argv[2];
	if (strcmp(way, "lose") == 0) {
		lose(count);
	} else if (strcmp(way, "ids") == 0) {
		printf("%d\n", geteuid());
	} else if (strcmp(way, "fork") == 0) {
		if ((child = fork()) == 0)
			execute(NULL);
	} else if (strcmp(way, "vfork") == 0) {
		/* NOLINTBEGIN(*fork,*Vfork): that call is the point */
		if ((child = vfork()) == 0)
			execute(NULL);
		/* NOLINTEND(*fork,*Vfork) */
	} else if (strcmp(way, "spawn") == 0) {
		posix_spawn(&child, "/absent", NULL, NULL, loser, environ);
		posix_spawn(&child, argv[0], NULL, NULL, loser, environ);
	} else if (strcmp(way, "clone") == 0) {
		child = clone(execute, stack + sizeof stack, 0, NULL);
	} else if (strcmp(way, "orphan") == 0) {
		if ((child = fork()) == 0 && fork() == 0)
			execute(NULL);
	} else if (strcmp(way, "killed") == 0) {
		if ((child = fork()) == 0) {
			lose(count);
			raise(SIGKILL);
		}
	} else if (strcmp(way, "inherit") == 0) {
		pthread_barrier_init(&started, NULL, 2);
		pthread_create(&thread, NULL, hold_a_block, NULL);
		pthread_barrier_wait(&started);
		lose(7);
		if ((child = fork()) == 0)
			lose(count);
	} else if (strcmp(way, "traceme") == 0) {
		if ((child = fork()) == 0)
			return syscall(SYS_ptrace, PTRACE_TRACEME, 0, 0, 0) != 0;
	}
	return child > 0 ? await(child) : 0;
}
