/* busy_heap THREADS MODE: threads do nothing but allocate, resize and free, and never leak. Each
 * entry of a table holds a block with the only pointer to another. With 0 threads, the main thread
 * works, and there never is a second. */
#include "chance.h"
#include "target.h"
#include <malloc.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
	MOST_THREADS = 16,
	MOST_ENTRIES = 128,
	KIB = 1024,
	MIB = KIB * KIB
};

static const struct mode {
	const char *name;
	uint32_t entries;  /* for each thread */
	uint32_t sizes[4]; /* a block is smaller than one of these */
	int mapped_from;
	bool shared;  /* threads free each other's blocks */
	bool passing; /* threads come and go */
} modes[] = {
	{ "small", 128, { 32, 64, 128, 128 }, 128 * KIB, false, false },
	{ "mixed", 128, { 64, 128, KIB, 8 * KIB }, 128 * KIB, false, false },
	{ "shared", 128, { 64, 128, KIB, 8 * KIB }, 128 * KIB, true, false },
	{ "passing", 128, { 64, 128, KIB, 8 * KIB }, 128 * KIB, true, true },
	{ "trimmed", 16, { 128, 8 * KIB, 100 * KIB, 100 * KIB }, 128 * KIB, false, false },
	{ "mapped", 8, { 128, 256 * KIB, MIB, MIB }, 64 * KIB, false, false },
	{ "heaps", 16, { 128, KIB, 24 * MIB, 24 * MIB }, 32 * MIB, false, false },
}, *mode = modes;

struct parent {
	slot child;
	volatile size_t size;
};

static struct parent *_Atomic table[MOST_THREADS * MOST_ENTRIES];
static uint32_t chances[MOST_THREADS], workers;
static _Atomic bool finished;
static slot kept;

static size_t any_size(uint32_t *chance)
{
	return sizeof(struct parent) + below(chance, mode->sizes[below(chance, 4)]);
}

static struct parent *make(uint32_t *chance)
{
	size_t size = any_size(chance);
	struct parent *parent =
		below(chance, 16) ? malloc(size) : memalign(64, (size + 63) & ~63UL);
	CHECK(parent);
	parent->size = size;
	CHECK(parent->child = below(chance, 8) ? malloc(any_size(chance)) : calloc(1, 100));
	return parent;
}

/* A stale pointer could hide a block that the scan has lost track of. */
static void destroy(struct parent *parent)
{
	if (!parent)
		return;
	void *child = parent->child;
	parent->child = NULL;
	free(child);
	free(parent);
}

static struct parent *resize(struct parent *parent, uint32_t *chance)
{
	size_t size = any_size(chance);
	/* Copying a huge block would touch its pages, and make every scan slow. */
	if (parent->size > 2 * MIB && size > parent->size)
		return parent;
	CHECK(parent = realloc(parent, size));
	parent->size = size;
	return parent;
}

/* Fills the table and then drains it, so that caches overflow and heaps grow and shrink. */
static void *lap(void *arg)
{
	uintptr_t self = (uintptr_t)arg;
	uint32_t *chance = &chances[self];
	for (uint32_t step = 0; step < 8 * mode->entries; step++) {
		size_t owner = mode->shared ? below(chance, workers) : self;
		struct parent *_Atomic *entry =
			&table[owner * MOST_ENTRIES + below(chance, mode->entries)];
		struct parent *parent = atomic_exchange(entry, NULL);
		if (parent && below(chance, 3) == 0) {
			parent = resize(parent, chance);
		} else {
			destroy(parent);
			parent = step < 4 * mode->entries ? make(chance) : NULL;
		}
		destroy(atomic_exchange(entry, parent));
	}
	return NULL;
}

static void *work(void *self)
{
	for (pthread_t passer; !finished;)
		if (mode->passing)
			CHECK(pthread_create(&passer, NULL, lap, self) == 0 &&
			      pthread_join(passer, NULL) == 0);
		else
			lap(self);
	return NULL;
}

static void work_alone(void)
{
	SAY("ready\n");
	while (poll(&(struct pollfd){ .fd = 0, .events = POLLIN }, 1, 0) <= 0)
		for (int i = 0; i < 16; i++)
			lap(NULL);
}

int main(int argc, char **argv)
{
	pthread_t thread[MOST_THREADS];
	CHECK(argc == 3);
	uint32_t count = (uint32_t)strtoul(argv[1], NULL, 10);
	CHECK(count <= MOST_THREADS);
	while (strcmp(mode->name, argv[2]) != 0)
		CHECK(++mode < modes + sizeof modes / sizeof *modes);
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, mode->mapped_from);
#endif
	kept = live(48);
	workers = count ? count : 1;
	for (uint32_t i = 0; i < workers; i++)
		chances[i] = seeded(i + 1);
	for (uintptr_t i = 0; i < count; i++)
		CHECK(pthread_create(&thread[i], NULL, work, (void *)i) == 0);
	if (count == 0)
		work_alone();
	else
		ready();
	finished = true;
	while (count)
		CHECK(pthread_join(thread[--count], NULL) == 0);
	return verdict();
}
