/* tcmalloc_heap SHAPE: a shape of tcmalloc's heap, sound or damaged. */
#include "shapes.h"
#include "stepping.h"

/* Weak, so that the program links without tcmalloc. */
extern void *tc_malloc(size_t size) __attribute__((weak));
extern void MallocExtension_ReleaseFreeMemory(void) __attribute__((weak));
extern void MallocExtension_MarkThreadIdle(void) __attribute__((weak));

static void *own_malloc(size_t size)
{
	return tc_malloc(size);
}

static void give_back_free_memory(void)
{
	MallocExtension_MarkThreadIdle();
	MallocExtension_ReleaseFreeMemory();
}

/* Used slots of batches and records of former spans point at what is given out again. */
STEP void stale(void)
{
	for (int lap = 0; lap < 2; lap++) {
		for (size_t i = 0; i < MANY; i++)
			kept[i] = calloc(1, lap ? 4 * KIB : KIB);
		discard_all();
		if (lap == 0)
			MallocExtension_MarkThreadIdle();
	}
	for (size_t i = 0; i < MANY; i++)
		leak(i % 4 ? KIB : 4 * KIB);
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
		discard(&kept[i]);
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
		discard(&kept[i]);
	MallocExtension_MarkThreadIdle();
	_exit(0);
}

int main(int argc, char **argv)
{
	static const struct shape shapes[] = {
		COMMON_SHAPES,    SHAPE(aligned),  SHAPE(stale),
		SHAPE(wild_link), SHAPE(cut_list), SHAPE(looped_list),
		SHAPE(span_link), SHAPE(stepped),  SHAPE(sampled),
		SHAPE(on_top),    { 0 },
	};

	CHECK(argc == 2 && tc_malloc);
	return take_shape(shapes, argv[1]);
}
