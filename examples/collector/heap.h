/* A heap of equal cells, in memory that the mutators and the collector share. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include <rootscan.h>

enum {
	HEAP_CELLS = 16384,
	THREADS = 3,
	FIBERS_PER_THREAD = 4,
	FIBERS = THREADS * FIBERS_PER_THREAD
};

struct cell {
	struct cell *next;
	uint64_t stamp;
	atomic_bool used;
};

struct heap {
	struct cell cells[HEAP_CELLS];
	struct cell *_Atomic global; /* the only root that is in no register and on no stack */
	struct rootscan_range fibers[FIBERS];
	atomic_size_t cursor;
	atomic_int started; /* threads */
	atomic_bool finished;
	_Atomic uint64_t checks; /* of whole lists */
};

/* NULL on failure. A child of fork shares it. */
struct heap *heap_create(void);

/* NULL if no free cell is near. It takes no lock, so a thread may be stopped anywhere in it. */
struct cell *heap_allocate(struct heap *heap);

/* Poisons the cell, and lets it be allocated again. */
void heap_free(struct cell *cell);

/* The cell that an address points into, or NULL. */
struct cell *heap_find(struct heap *heap, uint64_t address);
