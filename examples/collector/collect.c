/* A stopped thread may own any lock, so nothing between suspend and resume allocates or prints. */
#include "collect.h"

enum {
	LEASE_US = 1000000
};

static void mark(struct collector *collector, uint64_t address)
{
	struct heap *heap = collector->heap;

	for (const struct cell *cell;
	     (cell = heap_find(heap, address)) && collector->garbage[cell - heap->cells];
	     address = (uintptr_t)cell->next)
		collector->garbage[cell - heap->cells] = false;
}

/* Gives 1 if every root was seen, 0 if not, or a rootscan_status. */
static int find_garbage(struct collector *collector)
{
	struct heap *heap = collector->heap;
	struct rootscan_range cells = { (uintptr_t)heap->cells,
					(uintptr_t)(heap->cells + HEAP_CELLS) };
	struct rootscan_roots_opts opts = { .size = sizeof opts,
					    .targets = &cells,
					    .target_count = 1,
					    .stacks = heap->fibers,
					    .stack_count = collector->ignore_fibers ? 0 : FIBERS };
	const struct rootscan_record *record;
	bool complete = false;
	int status = rootscan_ask_roots(collector->client, &opts);

	for (size_t i = 0; i < HEAP_CELLS; i++)
		collector->garbage[i] = heap->cells[i].used;
	mark(collector, (uintptr_t)heap->global);
	while (status >= 0 && (status = rootscan_next(collector->client, &record)) > 0) {
		if (record->type == ROOTSCAN_RECORD_SUMMARY)
			complete = record->summary->complete;
		else if (record->type == ROOTSCAN_RECORD_ROOT &&
			 !(collector->ignore_threads && record->root->tid != 0))
			mark(collector, record->root->value);
	}
	return status < 0 ? status : complete;
}

/* Garbage stays garbage, so this runs beside the mutators. */
static void sweep(struct collector *collector)
{
	for (size_t i = 0; i < HEAP_CELLS; i++) {
		if (collector->garbage[i]) {
			heap_free(&collector->heap->cells[i]);
			collector->freed++;
		}
	}
}

int collect(struct collector *collector)
{
	struct rootscan_capture_opts opts = { .size = sizeof opts,
					      .max_pause_us = LEASE_US,
					      .ranges = collector->heap->fibers,
					      .range_count = FIBERS };
	int status = rootscan_suspend(collector->client, collector->mutator, &opts);

	if (status < 0)
		return status;
	int found = find_garbage(collector);

	/* Only now do we learn whether the marks can be trusted. */
	status = rootscan_resume(collector->client, &collector->pause_us);
	if (status < 0)
		return status == ROOTSCAN_EEXPIRED ? 0 : status;
	if (found > 0)
		sweep(collector);
	return found;
}
