#include "heap.h"

#include <sys/mman.h>

#define POISON UINT64_C(0xdeaddeaddeaddead)

enum {
	PROBES = 64
};

struct heap *heap_create(void)
{
	struct heap *heap =
		mmap(NULL, sizeof *heap, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return heap == MAP_FAILED ? NULL : heap;
}

struct cell *heap_allocate(struct heap *heap)
{
	for (int i = 0; i < PROBES; i++) {
		/* Volatile, so that the cell has a root from the instant that it is taken. The
		 * compiler might otherwise keep only its index. */
		struct cell *volatile cell = &heap->cells[heap->cursor++ % HEAP_CELLS];

		if (!cell->used && !atomic_exchange(&cell->used, true))
			return cell;
	}
	return NULL;
}

void heap_free(struct cell *cell)
{
	cell->next = (struct cell *)POISON;
	cell->stamp = POISON;
	cell->used = false;
}

struct cell *heap_find(struct heap *heap, uint64_t address)
{
	uint64_t index = (address - (uintptr_t)heap->cells) / sizeof(struct cell);

	return index < HEAP_CELLS ? &heap->cells[index] : NULL;
}
