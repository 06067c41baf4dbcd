#include "libclr/collector.h"

#include "arch/arch.h"

/* Entries of g_dacTable, counted from one that the contract gives too. */
enum {
	DAC_ENTRIES = 64,
	VARIABLES_AFTER_SUSPENDING = 2,
	LOWEST_AFTER_PROFILER = 2,
	HIGHEST_AFTER_PROFILER = 3,
};

enum {
	VARIABLES_VERSION = 2
};

static uint64_t dac_variable(struct rs_clr *clr, enum rs_clr_global known, uint64_t distance)
{
	for (uint64_t i = 0; clr->dac_table != 0 && i < DAC_ENTRIES; i++)
		if (rs_clr_word(clr, clr->dac_table + i * RS_WORD) == rs_clr_global(clr, known))
			return rs_clr_word(
				clr, rs_clr_word(clr, clr->dac_table + (i + distance) * RS_WORD));
	return 0;
}

uint64_t rs_clr_collector_variable(struct rs_clr *clr, enum rs_clr_collector_variable which)
{
	uint64_t variables =
		dac_variable(clr, RS_CLR_SUSPENDING_THREAD, VARIABLES_AFTER_SUSPENDING);

	if (rs_clr_number(clr, variables, 1) == VARIABLES_VERSION)
		return rs_clr_word(clr, variables + which);
	clr->faults++;
	return 0;
}

uint64_t rs_clr_server_heaps(struct rs_clr *clr)
{
	uint64_t count = rs_clr_collector_variable(clr, RS_CLR_GC_HEAP_COUNT);

	return count ? rs_clr_number(clr, count, sizeof(uint32_t)) : 0;
}

/* The contract's suspending thread is second best: those of the server collector are not named.
 */
bool rs_clr_is_collecting(struct rs_clr *clr)
{
	uint32_t movers;

	if (rs_clr_copy(clr, rs_clr_collector_variable(clr, RS_CLR_GC_MOVERS), &movers,
			sizeof movers))
		return movers != 0;
	return rs_clr_variable(clr, RS_CLR_SUSPENDING_THREAD) != 0;
}

struct rs_range rs_clr_heap_range(struct rs_clr *clr)
{
	const struct rs_mappings *mappings = &clr->subject->image->mappings;
	struct rs_range heap = { dac_variable(clr, RS_CLR_PROFILER, LOWEST_AFTER_PROFILER),
				 dac_variable(clr, RS_CLR_PROFILER, HIGHEST_AFTER_PROFILER) };

	return (heap.start | heap.end) % RS_PAGE == 0 && rs_range_size(heap) >= RS_MIB &&
			       rs_mappings_find(mappings, heap.start)
		       ? heap
		       : (struct rs_range){ 0 };
}
