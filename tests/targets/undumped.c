/* Keeps the only pointer to a block in a place that a core file lacks. The argument says which. */
#include "target.h"

#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

enum {
	SIZE = 256 << 10,
	PAGE = 4096,
	GUARD_INSTALL = 102
};

/* So that the code does not show it. */
static volatile int dont_dump = MADV_DONTDUMP;
static slot *volatile table;
static slot data[3][PAGE / sizeof(slot)] __attribute__((aligned(PAGE))) = { { &sink } };

static void *hold(void *unused)
{
	slot kept = live(64);

	park();
	free(kept);
	return unused;
}

static void *end(void *unused)
{
	return unused;
}

/* As glibc makes it from 2.42 on. */
STEP void guard(void *stack)
{
	skip_unless(syscall(SYS_madvise, stack, PAGE, GUARD_INSTALL) == 0);
}

STEP void hold_on(void *stack)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, SIZE);
	CHECK(pthread_create(&threads[spawned++], &attributes, hold, NULL) == 0);
	while (parked < spawned)
		usleep(1000);
}

STEP void leave_guarded_stack(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	void *stack;
	size_t size;

	CHECK(pthread_create(&thread, NULL, end, NULL) == 0);
	CHECK(pthread_getattr_np(thread, &attributes) == 0);
	CHECK(pthread_attr_getstack(&attributes, &stack, &size) == 0);
	pthread_attr_destroy(&attributes);
	CHECK(pthread_join(thread, NULL) == 0);
	guard(stack);
}

STEP void setup(const char *place)
{
	bool shared = strcmp(place, "shared") == 0;
	void *memory = map(SIZE, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE);

	table = memory;
	table[700] = live(48);
	if (strcmp(place, "stack") == 0) {
		CHECK(madvise(memory, SIZE, dont_dump) == 0);
		hold_on(memory);
	} else if (strcmp(place, "guard") == 0) {
		guard(memory);
		hold_on(memory);
	} else if (strcmp(place, "ended") == 0) {
		leave_guarded_stack();
	} else if (strcmp(place, "data") == 0) {
		data[1][0] = live(48);
		CHECK(madvise((void *)data[1], PAGE, dont_dump) == 0);
	} else if (strcmp(place, "epoll") == 0) {
		struct epoll_event event = { .data.ptr = live(48) };

		CHECK(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, 0, &event) == 0);
	} else if (!shared) {
		CHECK(madvise(memory, SIZE, dont_dump) == 0);
		CHECK(strcmp(place, "read-only") != 0 || mprotect(memory, SIZE, PROT_READ) == 0);
	}
	control();
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	setup(argv[1]);
	ready();
	return verdict();
}
