/* tcmalloc_heap CASE: a shape of tcmalloc's heap, sound or damaged. Further facts:
 *   freed 0xADDR    no block starts there
 *   damage 0xADDR   the word that was overwritten
 *   child 0xPID     the process to scan
 */
#include "stepping.h"
#include <sys/wait.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

enum {
	MANY = 4096,
	SPARED = 61,
	ODD_SIZE = 1500 /* of a class that start-up leaves unused */
};

/* Weak, so that the program links without tcmalloc. */
extern void *tc_malloc(size_t size) __attribute__((weak));
extern void MallocExtension_ReleaseFreeMemory(void) __attribute__((weak));
extern void MallocExtension_MarkThreadIdle(void) __attribute__((weak));

static slot kept[MANY];
static size_t kept_count;

static void keep(void *block)
{
	kept[kept_count++] = block;
}

STEP void release(slot *place)
{
	fact("freed", (uintptr_t)*place, 0);
	free(*place);
	*place = NULL;
}

STEP void all_sizes(void)
{
	for (size_t size = 1; size < 8 * MIB; size += size / 4 + 1) {
		keep(live(size));
		leak(size);
	}
	/* It spans two leaves of the page map. */
	keep(declare("live", malloc(2100 * MIB), 2100 * MIB));
}

STEP void aligned(void)
{
	for (size_t alignment = 32; alignment <= 4 * MIB; alignment *= 2) {
		keep(declare("live", aligned_alloc(alignment, 24), 24));
		declare("leak", aligned_alloc(alignment, 3 * alignment), 3 * alignment);
	}
}

/* Enough to fill the thread's cache, central batches and spans' lists. Each points at a leak. */
STEP void freed(void)
{
	void *lost = leak(48);

	for (size_t i = 0; i < MANY; i++) {
		slot *block = malloc(i % 512 ? 16 + i % 3 * 1000 : MIB);

		block[1] = i % SPARED ? lost : NULL;
		keep((void *)block);
	}
	for (size_t i = 0; i < MANY; i++)
		if (i % SPARED != 0)
			release(&kept[i]);
}

STEP void released(void)
{
	freed();
	MallocExtension_MarkThreadIdle();
	MallocExtension_ReleaseFreeMemory();
}

/* Used slots of batches and records of former spans point at what is given out again. */
STEP void stale(void)
{
	for (int lap = 0; lap < 2; lap++) {
		for (size_t i = 0; i < MANY; i++)
			kept[i] = calloc(1, lap ? 4 * KIB : KIB);
		for (size_t i = 0; i < MANY; i++) {
			free(kept[i * 7 % MANY]);
			kept[i * 7 % MANY] = NULL;
		}
		if (lap == 0)
			MallocExtension_MarkThreadIdle();
	}
	for (size_t i = 0; i < MANY; i++)
		leak(i % 4 ? KIB : 4 * KIB);
}

STEP void cache_a_block(void)
{
	slot block = malloc(ODD_SIZE);

	release(&block);
}

static void *cache_and_park(void *unused)
{
	control();
	cache_a_block();
	park();
	return unused;
}

STEP void in_threads(void)
{
	for (int i = 0; i < 4; i++)
		spawn(cache_and_park);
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

STEP void soil_stack(void *lost)
{
	slot words[512];

	for (size_t i = 0; i < sizeof words / sizeof *words; i++)
		words[i] = lost;
}

/* A sample's trace is copied whole from the stack. Its record is kept, freed, or used again when
 * the heap grows. */
STEP void sampled(void)
{
	/* Sampling begins only after so many bytes. */
	keep(declare("live", malloc(32 * MIB), 32 * MIB));
	void *lost = leak(48);

	for (size_t i = 0; i < 16; i++) {
		soil_stack(lost);
		keep(calloc(1, 64));
	}
	for (size_t i = 1; i < 8; i++)
		free(__atomic_exchange_n(&kept[i], NULL, __ATOMIC_RELAXED));
	keep(live(8 * MIB));
	/* The rest of a small block's span keeps what was there. */
	slot *volatile page = malloc(8 * KIB);

	page[100] = lost;
	free((void *)page);
	for (size_t i = 0; i < 16; i++)
		keep(calloc(1, 64));
}

/* The heap checker remembers where the highest block ends. */
STEP void on_top(void)
{
	leak(8 * MIB - 100);
}

/* With the C library preloaded first, malloc is its own. */
STEP void beside_glibc(void)
{
	slot *first = live(64);
	slot *second = first[0] = declare("live", memset(tc_malloc(64), 0, 64), 64);

	second[0] = live(64);
	keep((void *)first);
	declare("leak", tc_malloc(64), 64);
}

/* Leaves several blocks in the thread's cache, and gives the first. */
STEP slot *fill_cache(void)
{
	for (int i = 0; i < 32; i++)
		keep(malloc(ODD_SIZE));
	for (size_t i = 0; i < 4; i++)
		release(&kept[i]);
	slot *volatile head = malloc(ODD_SIZE);

	free((void *)head);
	return head;
}

STEP void damage(slot *word, void *value)
{
	*word = value;
	fact("damage", (uintptr_t)word, 0);
}

STEP void wild_link(void)
{
	damage(fill_cache(), (void *)0x4141414141414141);
}

STEP void cut_list(void)
{
	damage(fill_cache(), NULL);
}

STEP void looped_list(void)
{
	slot *head = fill_cache();

	damage(head, (void *)head);
}

STEP void span_link(void)
{
	for (int i = 0; i < 3; i++)
		keep(malloc(ODD_SIZE));
	slot *volatile block = kept[1];

	release(&kept[1]);
	MallocExtension_MarkThreadIdle();
	damage(block, (void *)0x4141414141414141);
}

/* Frees a list from its head, so that each freed block points at a live one of its class. */
STEP void free_chain(slot *head)
{
	for (slot *node; (node = *head)[0];) {
		*head = node[0];
		free((void *)node);
	}
}

STEP void stepped(void)
{
	kept[0] = live(24 * KIB);
	((slot *)kept[0])[1] = live(48);
	for (int i = 0; i < 12; i++) {
		slot *node = malloc(24 * KIB);

		node[0] = kept[0];
		kept[0] = (void *)node;
	}
	ready_to_step();
	free_chain(&kept[0]);
	for (size_t i = 1; i < 12; i++)
		kept[i] = malloc(i < 10 ? 24 * KIB : i * 30 * KIB);
	kept[12] = aligned_alloc(64 * KIB, 64 * KIB);
	for (size_t i = 9; i <= 12; i++)
		free(__atomic_exchange_n(&kept[i], NULL, __ATOMIC_RELAXED));
	MallocExtension_MarkThreadIdle();
	_exit(0);
}

#define CASE(name)          \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*arrange)(void);
	} cases[] = { CASE(all_sizes), CASE(aligned),    CASE(freed),       CASE(released),
		      CASE(stale),     CASE(in_threads), CASE(forked),      CASE(beside_glibc),
		      CASE(wild_link), CASE(cut_list),   CASE(looped_list), CASE(span_link),
		      CASE(stepped),   CASE(sampled),    CASE(on_top) };
	size_t chosen = 0;

	CHECK(argc == 2 && tc_malloc);
	while (strcmp(cases[chosen].name, argv[1]) != 0)
		CHECK(++chosen < sizeof cases / sizeof *cases);
	if (cases[chosen].arrange != stepped)
		control();
	cases[chosen].arrange();
	ready();
	/* tcmalloc might not survive the damage. */
	_exit(verdict());
}
