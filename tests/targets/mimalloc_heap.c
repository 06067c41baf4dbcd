/* mimalloc_heap CASE: the shapes that mimalloc's heap can take, sound and damaged. Further facts:
 *   freed 0xADDR         no block starts there
 *   aligned 0xADDR       lies in a block that is reachable, and not just possibly
 *   damage 0xADDR        the address that a note must give */
#include "target.h"

#define MIB (1UL << 20)
#define SEGMENT (32 * MIB)

/* Weak, so that this builds without mimalloc. */
extern void *mi_heap_new(void) __attribute__((weak));
extern void *mi_heap_calloc(void *heap, size_t count, size_t size) __attribute__((weak));
extern void *mi_calloc(size_t count, size_t size) __attribute__((weak));

static const size_t sizes[] = { 8, 48, 320, 1024, 5000, 100000, 3 * MIB, 40 * MIB, 100 * MIB };
enum {
	SIZES = sizeof sizes / sizeof *sizes,
	MANY = 300 /* blocks of 1 KiB fill several pages */
};
static slot kept[MANY], passed[MANY];

STEP void all_sizes(void)
{
	for (size_t i = 0; i < SIZES; i++) {
		leak(sizes[i]);
		kept[i] = live(sizes[i]);
	}
	slot *vast = declare("live", malloc(2100 * MIB), 2100 * MIB);
	vast[2100 * MIB / sizeof *vast - 1] = live(64);
	kept[SIZES] = (void *)vast;
}

STEP void free_passed(void)
{
	for (size_t i = 0; i < MANY; i++) {
		if (passed[i])
			fact("freed", (uintptr_t)passed[i], 0);
		free(passed[i]);
		passed[i] = NULL;
	}
}

/* The only pointers to the leaks are in the middle and at the end of freed blocks. */
STEP void stale(void)
{
	for (size_t i = 1; i < SIZES; i++) {
		slot *block = passed[i] = malloc(sizes[i]);
		size_t words = sizes[i] / sizeof *block;
		block[words / 2] = block[words - 1] = leak(64);
	}
	free_passed();
}

static void *free_and_park(void *unused)
{
	free_passed();
	park();
	return unused;
}

/* The first block that another thread frees in a full page goes on a list of the heap. */
STEP void fill_pages(void)
{
	for (size_t i = 0; i < MANY; i++) {
		slot *block = passed[i] = calloc(1, i < SIZES ? sizes[i] + 16 : 1024);
		block[1] = leak(64);
	}
}

STEP void remote(void)
{
	fill_pages();
	scrub();
	spawn(free_and_park);
}

static void *allocate_and_end(void *unused)
{
	fill_pages();
	kept[0] = live(1024);
	return unused;
}

STEP void abandoned(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, allocate_and_end, NULL) == 0 &&
	      pthread_join(thread, NULL) == 0);
	free_passed();
}

STEP void aligned(void)
{
	size_t count = 0;
	for (size_t alignment = 32; alignment <= 2 * SEGMENT; alignment *= 2)
		for (int i = 0; i < 3; i++) {
			void *block = NULL;
			CHECK(posix_memalign(&block, alignment, 200) == 0);
			*(slot *)block = live(64);
			fact("aligned", (uintptr_t)(kept[count++] = block), 0);
		}
}

/* The heap is a block itself, to which the program keeps no pointer. */
STEP void own_heap(void)
{
	void *heap = declare("live", mi_heap_new(), 8);
	kept[0] = declare("live", mi_heap_calloc(heap, 1, 100), 100);
	declare("leak", mi_heap_calloc(heap, 1, 100), 100);
}

/* Where malloc is glibc's. */
STEP void beside_glibc(void)
{
	slot *block = live(64);
	slot *inner = *block = declare("live", mi_calloc(1, 64), 64);
	*inner = live(64);
	kept[0] = (void *)block;
	declare("leak", mi_calloc(1, 64), 64);
}

/* Gives the last of two freed blocks, in a page where a live block holds another. */
STEP slot *free_two(void)
{
	slot *holder = kept[0] = live(600);
	slot first = malloc(600);
	slot *volatile second = malloc(600);
	*holder = live(64);
	free(first);
	free((void *)second);
	fact("damage", (uintptr_t)second, 0);
	return second;
}

STEP void wild_link(void)
{
	*free_two() = (void *)0x4141414141414141;
}

STEP void cut_list(void)
{
	*free_two() = NULL;
}

STEP void double_free(void)
{
	free((void *)free_two());
}

STEP void lost_header(void)
{
	slot *huge = kept[0] = live(40 * MIB);
	uintptr_t segment = (uintptr_t)huge & ~(SEGMENT - 1);
	*huge = live(64);
	fact("damage", segment, 0);
	memset((void *)segment, 0, 256);
}

int main(int argc, char **argv)
{
#define CASE(name)          \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*arrange)(void);
	} cases[] = { CASE(all_sizes), CASE(stale),       CASE(remote),       CASE(abandoned),
		      CASE(aligned),   CASE(own_heap),    CASE(beside_glibc), CASE(wild_link),
		      CASE(cut_list),  CASE(double_free), CASE(lost_header) };
	size_t i = 0;
	CHECK(argc == 2 && mi_calloc);
	while (strcmp(cases[i].name, argv[1]) != 0)
		CHECK(++i < sizeof cases / sizeof *cases);
	control();
	cases[i].arrange();
	ready();
	/* mimalloc would walk a damaged heap at exit. */
	_exit(verdict());
}
