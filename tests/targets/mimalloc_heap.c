/* mimalloc_heap SHAPE: a shape of mimalloc's heap, sound or damaged. */
#include "shapes.h"

#define SEGMENT (32 * MIB)

/* Weak, so that this builds without mimalloc. */
extern void *mi_heap_new(void) __attribute__((weak));
extern void *mi_heap_calloc(void *heap, size_t count, size_t size) __attribute__((weak));
extern void *mi_calloc(size_t count, size_t size) __attribute__((weak));
extern void mi_collect(_Bool force) __attribute__((weak));

static const size_t sizes[] = { 8, 48, 320, 1024, 5000, 100000, 3 * MIB, 40 * MIB, 100 * MIB };
enum {
	SIZES = sizeof sizes / sizeof *sizes,
	PASSED = 300 /* blocks of 1 KiB fill several pages */
};
static slot passed[PASSED];

static void *own_malloc(size_t size)
{
	return mi_calloc(1, size);
}

static void give_back_free_memory(void)
{
	mi_collect(1);
}

/* The largest have segments of their own. */
STEP void all_kinds_of_page(void)
{
	for (size_t i = 0; i < SIZES; i++) {
		leak(sizes[i]);
		keep(live(sizes[i]));
	}
}

STEP void free_passed(void)
{
	for (size_t i = 0; i < PASSED; i++)
		if (passed[i])
			release(&passed[i]);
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
	for (size_t i = 0; i < PASSED; i++) {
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

/* The address may lie inside the block. */
STEP void aligned_inside(void)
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
	static const struct shape shapes[] = {
		COMMON_SHAPES,    SHAPE(all_kinds_of_page), SHAPE(stale),       SHAPE(remote),
		SHAPE(abandoned), SHAPE(aligned_inside),    SHAPE(own_heap),    SHAPE(wild_link),
		SHAPE(cut_list),  SHAPE(double_free),       SHAPE(lost_header), { 0 },
	};

	CHECK(argc == 2 && mi_calloc);
	return take_shape(shapes, argv[1]);
}
