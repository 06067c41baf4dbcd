/* For NAME_heap SHAPE: the shapes that the heap of any allocator can take. Further facts:
 *   freed 0xADDR          it lies in no block
 *   usable 0xADDR 0xSIZE  what malloc_usable_size says
 *   aligned 0xADDR        it lies in a block that is reachable, and not just possibly
 *   damage 0xADDR         the address that a note must give
 *   child 0xPID           the process to scan
 */
#pragma once

#include "target.h"
#include <malloc.h>
#include <sys/wait.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

enum {
	MANY = 4096,
	SPARED = 61,
	ODD_SIZE = 1500 /* of a class that start-up leaves unused */
};

/* Each allocator's target defines these. The first works whoever has the name malloc. */
static void *own_malloc(size_t size);
static void give_back_free_memory(void);

static slot kept[MANY];
static size_t kept_count;

static void keep(void *block)
{
	kept[kept_count++] = block;
}

INLINE void discard(slot *place)
{
	free(__atomic_exchange_n(place, NULL, __ATOMIC_RELAXED));
}

STEP void release(slot *place)
{
	fact("freed", (uintptr_t)*place, 0);
	discard(place);
}

STEP void *measure(void *block)
{
	fact("usable", (uintptr_t)block, malloc_usable_size(block));
	return block;
}

STEP void all_sizes(void)
{
	for (size_t size = 1; size < 16 * MIB; size += size / 4 + 1) {
		keep(measure(live(size)));
		measure(leak(size));
	}
	/* It spans several leaves of an allocator's map of pages. */
	slot *vast = measure(declare("live", malloc(2100 * MIB), 2100 * MIB));

	vast[2100 * MIB / sizeof *vast - 1] = live(64);
	keep((void *)vast);
}

/* For an allocator whose aligned blocks begin at the address that it gives. */
STEP void aligned(void)
{
	for (size_t alignment = 32; alignment <= 4 * MIB; alignment *= 2) {
		keep(measure(declare("live", memalign(alignment, 24), 24)));
		for (size_t size = 3 * alignment; size <= 17 * alignment; size += 14 * alignment) {
			void *block;

			while (set_aside(block = memalign(alignment, size), size))
				;
			measure(declare("leak", block, size));
		}
	}
}

/* Enough to fill the thread's cache and the lists behind it. Each points at a leak. */
STEP void freed(void)
{
	static const size_t sizes[] = { 16, 1016, 2016, 20 * KIB };
	void *lost = leak(48);

	for (size_t i = 0; i < MANY; i++) {
		slot *block = malloc(i % 512 ? sizes[i % 32 == 1 ? 3 : i % 3] : MIB);

		block[1] = i % SPARED ? lost : NULL;
		keep((void *)block);
	}
	for (size_t i = 0; i < MANY; i++)
		if (i % SPARED != 0)
			release(&kept[i]);
}

STEP void purged(void)
{
	freed();
	give_back_free_memory();
}

/* Frees `kept` out of order, so that the allocator's records of it are spread about. */
STEP void discard_all(void)
{
	for (size_t i = 0; i < MANY; i++)
		discard(&kept[i * 7 % MANY]);
}

STEP void cache_a_block(void)
{
	slot block = malloc(ODD_SIZE);

	release(&block);
}

static void *cache_and_end(void *unused)
{
	control();
	cache_a_block();
	return unused;
}

static void *cache_and_park(void *unused)
{
	cache_and_end(NULL);
	park();
	return unused;
}

STEP void in_threads(void)
{
	pthread_t ended;

	for (int i = 0; i < 4; i++)
		spawn(cache_and_park);
	CHECK(pthread_create(&ended, NULL, cache_and_end, NULL) == 0);
	CHECK(pthread_join(ended, NULL) == 0);
}

/* The child has the threads' caches, but not the threads. */
STEP void forked(void)
{
	in_threads();
	pid_t child = fork();
	int status;

	if (child != 0)
		_exit(waitpid(child, &status, 0) != child || status != 0);
	allow_tracing();
	spawned = 0;
	fact("child", (uintptr_t)getpid(), 0);
}

/* Where malloc is the C library's, or strdup calls another one than the program does. */
STEP void beside_another(void)
{
	static const char *volatile text = "long enough to have room for a pointer";
	slot *first = declare("live", strdup(text), 8);
	slot *second = first[0] = declare("live", memset(own_malloc(64), 0, 64), 64);

	second[0] = declare("live", strdup(text), 8);
	keep((void *)first);
	declare("leak", own_malloc(64), 64);
	declare("leak", strdup(text), 8);
}

struct shape {
	const char *name;
	void (*arrange)(void);
};

#define SHAPE(function)                                  \
	{                                                \
		.name = #function, .arrange = (function) \
	}
#define COMMON_SHAPES                                                                    \
	SHAPE(all_sizes), SHAPE(freed), SHAPE(purged), SHAPE(in_threads), SHAPE(forked), \
		SHAPE(beside_another)

/* `shapes` ends with one that has no name. */
INLINE int take_shape(const struct shape *shapes, const char *name)
{
	while (strcmp(shapes->name, name) != 0)
		CHECK((++shapes)->name);
	if (strcmp(name, "stepped") != 0)
		control();
	shapes->arrange();
	ready();
	/* An allocator might not survive the damage at exit. */
	_exit(verdict());
}
