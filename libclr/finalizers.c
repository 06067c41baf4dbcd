/* The objects that a collection has found dead, and that live on until their finalizers run. */
#include "arch/arch.h"
#include "libclr/collector.h"
#include "libclr/roots.h"

enum {
	GENERATIONS = 5,
	DUE_PARTS = 2, /* for critical finalizers, and for the others */
	UNLOCKED = -1,
	QUEUE_OFFSET_INDEX = 2, /* among those of a server's heap */
	MOST_HEAPS = 4096,
	MOST_IN_HOLD = 1024, /* of one queue */
};

#define LARGEST_ARRAY (16 * RS_GIB)

/* A CFinalize. Its one array has a part for each generation's objects that are still in use, which
 * are no roots, then the parts that are due, and then free room. */
struct queue {
	uint64_t part_ends[GENERATIONS + DUE_PARTS];
	struct rs_range array;
	uint64_t promoted;
	int32_t lock;
};

static bool read_queue(struct rs_clr *clr, uint64_t address, struct queue *queue)
{
	if (!rs_clr_copy(clr, address, queue, sizeof *queue) ||
	    (queue->lock != UNLOCKED && queue->lock != 0))
		return false;
	/* A thread that enlarges the array moves the parts first, and notes the new bounds last. */
	struct rs_range bounds = queue->lock == UNLOCKED
					 ? queue->array
					 : (struct rs_range){ queue->part_ends[0],
							      queue->part_ends[0] + LARGEST_ARRAY };
	uint64_t reached = bounds.start;

	for (size_t i = 0; i < RS_COUNT(queue->part_ends); reached = queue->part_ends[i++])
		if (queue->part_ends[i] < reached || queue->part_ends[i] % RS_WORD != 0)
			return false;
	return bounds.start != 0 && reached <= bounds.end && rs_range_size(bounds) <= LARGEST_ARRAY;
}

static void add_slots(struct rs_clr_scan *scan, struct rs_clr_due due)
{
	for (uint64_t slot = due.slots.start; slot < due.slots.end; slot += RS_WORD)
		rs_clr_add_root(scan, (struct rs_clr_root){ .source = RS_CLR_AWAITS_FINALIZER,
							    .value = rs_clr_word(scan->clr, slot),
							    .slot = slot,
							    .conservative = due.conservative });
}

/* Returns the end of what can be read. */
static uint64_t read_pages(struct rs_clr *clr, struct rs_range slots)
{
	uint64_t word;

	for (uint64_t at = slots.start; at < slots.end; at = rs_align_down(at, RS_PAGE) + RS_PAGE)
		if (!rs_clr_copy(clr, at, &word, sizeof word))
			return at;
	return slots.end;
}

/* A finalizer that blocks leaves millions waiting. Most of those are only copied for now. */
static void add_due(struct rs_clr_scan *scan, const struct queue *queue)
{
	struct rs_range slots = { queue->part_ends[GENERATIONS - 1],
				  queue->part_ends[GENERATIONS + DUE_PARTS - 1] };
	/* A thread with the lock may have put an object in use among them, but has lost none. */
	bool conservative = queue->lock != UNLOCKED;
	uint64_t end = read_pages(scan->clr, slots);
	uint64_t split = scan->clr->reach == RS_CLR_EXACT
				 ? rs_min(end, slots.start + MOST_IN_HOLD * RS_WORD)
				 : end;

	add_slots(scan, (struct rs_clr_due){ { slots.start, split }, conservative });
	if (split < end && !rs_array_push(&scan->roots->backlog,
					  (struct rs_clr_due){ { split, end }, conservative }))
		scan->clr->out_of_memory = true;
}

void rs_clr_add_backlog(struct rs_clr_scan *scan)
{
	for (size_t i = 0; i < scan->roots->backlog.count; i++)
		add_slots(scan, scan->roots->backlog.at[i]);
}

static uint64_t queue_of_heap(struct rs_clr *clr, uint64_t index)
{
	uint64_t heaps = rs_clr_word(clr, rs_clr_collector_variable(clr, RS_CLR_GC_HEAPS));
	uint64_t offsets = rs_clr_collector_variable(clr, RS_CLR_GC_HEAP_OFFSETS);

	return rs_clr_word(
		clr, rs_clr_word(clr, heaps + index * RS_WORD) +
			     rs_clr_number(clr, offsets + QUEUE_OFFSET_INDEX * sizeof(int32_t),
					   sizeof(int32_t)));
}

/* The collector hands objects to the queues of further heaps before it counts those heaps. Nothing
 * gives the number of these, so we go on while we find queues. */
static bool scan_server(struct rs_clr_scan *scan, uint64_t heaps)
{
	struct rs_clr *clr = scan->clr;
	struct queue queue;

	for (uint64_t i = 0; i < MOST_HEAPS; i++) {
		uint64_t faults = clr->faults;

		if (!read_queue(clr, queue_of_heap(clr, i), &queue)) {
			clr->faults = faults;
			return i >= heaps;
		}
		add_due(scan, &queue);
	}
	return false;
}

static bool scan_workstation(struct rs_clr_scan *scan)
{
	struct rs_clr *clr = scan->clr;
	uint64_t variable = rs_clr_collector_variable(clr, RS_CLR_GC_FINALIZER_QUEUE);
	struct queue queue;

	if (!read_queue(clr, rs_clr_word(clr, variable), &queue))
		return false;
	add_due(scan, &queue);
	return true;
}

bool rs_clr_scan_finalizers(struct rs_clr_scan *scan)
{
	struct rs_clr *clr = scan->clr;
	uint64_t faults = clr->faults;
	uint64_t heaps = rs_clr_server_heaps(clr);

	return rs_clr_collector_variable(clr, RS_CLR_GC_GENERATIONS) == GENERATIONS &&
	       (heaps > 0 ? scan_server(scan, heaps) : scan_workstation(scan)) &&
	       clr->faults == faults;
}
