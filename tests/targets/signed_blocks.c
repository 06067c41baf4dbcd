/* For the sampler. Threads come and go, allocate in every way, and free each other's blocks. Each
 * block is signed with its size and the place that asked for it. Timers interrupt them, and the
 * process forks. It ends when stdin does; "x" there makes it start again, and "f" fork a child that
 * stays. Its argument is the pause between allocations, in microseconds.
 *
 * It prints "point ADDRESS ROLE" for each of the allocator's entries. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "target.h"

#include "own_frame.h"

enum {
	WAYS = 5,
	WORKERS = 3,
	KEPT = 512,
	SIGNED_AT = 4 /* words: beyond what the allocator writes in a free block */
};

static _Atomic(uintptr_t *) kept[KEPT];
static unsigned pause_us;

static uintptr_t *unsigned_again(uintptr_t *block)
{
	if (block)
		((volatile uintptr_t *)block)[SIGNED_AT] = 0;
	return block;
}

OWN_FRAME static uintptr_t *make(unsigned way, uintptr_t *old)
{
	size_t size = 96 + way; /* of one class, so that they get each other's addresses */
	void *block = NULL;

	if (way != 2)
		free(unsigned_again(old));
	if (way == 0)
		block = malloc(size);
	else if (way == 1)
		block = calloc(size, 1);
	else if (way == 2)
		block = realloc(unsigned_again(old), size);
	else if (way == 3)
		block = memalign(32, size);
	else
		CHECK(posix_memalign(&block, 32, size) == 0);
	CHECK(block);
	((uintptr_t *)block)[SIGNED_AT + 1] = size;
	((volatile uintptr_t *)block)[SIGNED_AT] = (uintptr_t)__builtin_return_address(0);
	return block;
}

static void *work(void *first)
{
	unsigned seed = (unsigned)(uintptr_t)first;

	for (int i = 0; i < 200; i++) {
		_Atomic(uintptr_t *) *place = &kept[rand_r(&seed) % KEPT];
		uintptr_t *block =
			make((unsigned)rand_r(&seed) % WAYS, atomic_exchange(place, NULL));

		free(unsigned_again(atomic_exchange(place, block)));
		if (pause_us)
			usleep(pause_us);
	}
	return NULL;
}

static void fork_and_check(void)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(make(0, NULL)[SIGNED_AT + 1] != 96);
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void *employ(void *unused)
{
	for (uintptr_t seed = 0;;) {
		pthread_t workers[WORKERS];

		for (int i = 0; i < WORKERS; i++)
			CHECK(pthread_create(&workers[i], NULL, work, (void *)++seed) == 0);
		fork_and_check();
		for (int i = 0; i < WORKERS; i++)
			CHECK(pthread_join(workers[i], NULL) == 0);
	}
	return unused;
}

static void on_alarm(int number)
{
	(void)number;
}

int main(int argc, char **argv)
{
	/* In the order of enum rs_probe_role. */
	const char *entries[] = { "malloc",   "calloc",         "realloc",
				  "memalign", "posix_memalign", "free" };
	pthread_t employer;

	pause_us = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1000;
	for (uintptr_t role = 0; role < sizeof entries / sizeof *entries; role++)
		fact("point", (uintptr_t)dlsym(RTLD_DEFAULT, entries[role]), role);
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 3000 }, { 0, 3000 } }, NULL);
	CHECK(pthread_create(&employer, NULL, employ, NULL) == 0);
	SAY("ready\n");
	for (char order; read(0, &order, 1) == 1;) {
		if (order == 'x') {
			setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 0 }, { 0, 0 } }, NULL);
			CHECK(execv(argv[0], argv) == 0);
		}
		pid_t child = fork();

		while (child == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
			pause();
		SAY("%d\n", child);
	}
	_exit(0);
}
