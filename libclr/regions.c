#include "libclr/regions.h"

#include "arch/arch.h"
#include "libclr/collector.h"

/* Places in the collector's two tables of offsets. */
enum {
	HEAP_ALLOCATED = 0,
	HEAP_CURRENT_REGION = 1,
	HEAP_GENERATIONS = 18,
	GENERATION_CONTEXT = 0,
	GENERATION_FIRST_REGION = 1,
	GENERATION_START = 2, /* which only a collector with segments has */
};

enum {
	GENERATIONS = 5,
	OLDEST_SMALL = 2, /* with segments, its list has the younger generations too */
	SMALLEST_OBJECT = 3 * RS_WORD,
	REGION_IS_FROZEN = 1,
	MOST_HEAPS = 4096,
	MOST_REGIONS = 1 << 20,
};

#define NO_OFFSET UINT32_MAX

/* A heap_segment, and a card_table_info. */
struct region {
	uint64_t allocated, committed, reserved, used, first, flags, next;
};

struct tables {
	uint64_t users, size, next;
	struct rs_range covered;
};

/* The workstation collector has one, and a server's one for each processor. */
struct heap {
	uint64_t generations;
	uint64_t current_region; /* whose own record of its end is out of date */
	uint64_t allocated;
};

static uint64_t offset_in(struct rs_clr *clr, enum rs_clr_collector_variable table, uint64_t place)
{
	return rs_clr_number(clr, rs_clr_collector_variable(clr, table) + place * sizeof(uint32_t),
			     sizeof(uint32_t));
}

static bool has_segments(struct rs_clr *clr)
{
	return offset_in(clr, RS_CLR_GC_GENERATION_OFFSETS, GENERATION_START) != NO_OFFSET;
}

static struct heap workstation_heap(struct rs_clr *clr)
{
	return (struct heap){
		rs_clr_collector_variable(clr, RS_CLR_GC_GENERATION_TABLE),
		rs_clr_word(clr, rs_clr_collector_variable(clr, RS_CLR_GC_CURRENT_REGION)),
		rs_clr_word(clr, rs_clr_collector_variable(clr, RS_CLR_GC_ALLOCATED))
	};
}

static struct heap server_heap(struct rs_clr *clr, uint64_t index)
{
	uint64_t heaps = rs_clr_word(clr, rs_clr_collector_variable(clr, RS_CLR_GC_HEAPS));
	uint64_t heap = rs_clr_word(clr, heaps + index * RS_WORD);

	return (struct heap){
		heap + offset_in(clr, RS_CLR_GC_HEAP_OFFSETS, HEAP_GENERATIONS),
		rs_clr_word(clr,
			    heap + offset_in(clr, RS_CLR_GC_HEAP_OFFSETS, HEAP_CURRENT_REGION)),
		rs_clr_word(clr, heap + offset_in(clr, RS_CLR_GC_HEAP_OFFSETS, HEAP_ALLOCATED))
	};
}

/* After its limit there is always room for a filler. */
static void add_context(struct rs_clr *clr, uint64_t context, struct rs_clr_regions *regions)
{
	struct rs_range unused = { rs_clr_get(clr, context, RS_CLR_CONTEXT_NEXT),
				   rs_clr_get(clr, context, RS_CLR_CONTEXT_LIMIT) +
					   SMALLEST_OBJECT };

	if (unused.start != 0 && unused.start < unused.end && unused.end % RS_WORD == 0)
		clr->out_of_memory |= !rs_ranges_add(&regions->unused, unused);
}

static bool add_chain(struct rs_clr *clr, const struct heap *heap, uint64_t address,
		      struct rs_clr_regions *regions)
{
	for (struct region it; address != 0; address = it.next) {
		if (regions->count == MOST_REGIONS || !rs_clr_copy(clr, address, &it, sizeof it))
			return false;
		struct rs_clr_region region = { { it.first, address == heap->current_region
								    ? heap->allocated
								    : it.allocated },
						{ rs_align_down(it.first, RS_PAGE), it.reserved },
						it.flags & REGION_IS_FROZEN };

		if (it.first == 0 || (it.first | region.objects.end) % RS_WORD != 0 ||
		    region.objects.end < it.first || region.objects.end > it.committed ||
		    it.committed > it.reserved || it.reserved >> RS_ADDRESS_BITS != 0)
			return false;
		if (!rs_array_push(regions, region)) {
			clr->out_of_memory = true;
			return false;
		}
	}
	return true;
}

static bool add_heap(struct rs_clr *clr, struct heap heap, struct rs_clr_regions *regions)
{
	uint64_t size = rs_clr_collector_variable(clr, RS_CLR_GC_GENERATION_SIZE);
	uint64_t first = offset_in(clr, RS_CLR_GC_GENERATION_OFFSETS, GENERATION_FIRST_REGION);

	add_context(clr,
		    heap.generations +
			    offset_in(clr, RS_CLR_GC_GENERATION_OFFSETS, GENERATION_CONTEXT),
		    regions);
	for (uint64_t i = has_segments(clr) ? OLDEST_SMALL : 0; i < GENERATIONS; i++)
		if (!add_chain(clr, &heap, rs_clr_word(clr, heap.generations + i * size + first),
			       regions))
			return false;
	return true;
}

static void add_threads(struct rs_clr *clr, const struct rs_clr_threads *threads,
			struct rs_clr_regions *regions)
{
	for (size_t i = 0; i < threads->count; i++) {
		uint64_t locals = rs_clr_get(clr, threads->at[i].address, RS_CLR_THREAD_LOCALS);

		if (locals != 0 && threads->at[i].captured)
			add_context(clr,
				    locals + rs_clr_offset(clr, RS_CLR_LOCALS_CONTEXT) +
					    rs_clr_offset(clr, RS_CLR_CONTEXT_OF_COLLECTOR),
				    regions);
	}
	rs_ranges_normalise(&regions->unused);
}

static struct rs_range find_tables(struct rs_clr *clr)
{
	uint64_t faults = clr->faults;
	uint64_t start = rs_clr_word(clr, rs_clr_collector_variable(clr, RS_CLR_GC_TABLES));
	struct rs_range heap = rs_clr_heap_range(clr);
	struct tables tables;
	bool found = start % RS_PAGE == 0 && rs_clr_copy(clr, start, &tables, sizeof tables) &&
		     tables.covered.start == heap.start && tables.covered.end == heap.end &&
		     tables.size < rs_range_size(heap);

	clr->faults = faults;
	return found ? (struct rs_range){ start, start + rs_align_up(tables.size, RS_PAGE) }
		     : (struct rs_range){ 0 };
}

/* Between segments lies the memory of others. */
static bool settle(struct rs_clr *clr, struct rs_clr_regions *regions)
{
	bool added = has_segments(clr) || rs_ranges_add(&regions->reserved, rs_clr_heap_range(clr));

	rs_array_sort(regions, rs_range_compare);
	for (size_t i = 0; added && i < regions->count; i++) {
		if (i > 0 && regions->at[i].reserved.start < regions->at[i - 1].reserved.end)
			return false;
		added = rs_ranges_add(&regions->reserved, regions->at[i].reserved);
	}
	rs_ranges_normalise(&regions->reserved);
	regions->tables = find_tables(clr);
	clr->out_of_memory |= !added;
	return regions->count > 0;
}

bool rs_clr_list_regions(struct rs_clr *clr, const struct rs_clr_threads *threads,
			 struct rs_clr_regions *regions)
{
	uint64_t faults = clr->faults;
	uint64_t heaps = rs_clr_server_heaps(clr);
	bool sound = heaps <= MOST_HEAPS &&
		     rs_clr_collector_variable(clr, RS_CLR_GC_GENERATIONS) == GENERATIONS &&
		     (heaps > 0 || add_heap(clr, workstation_heap(clr), regions));

	for (uint64_t i = 0; sound && i < heaps; i++)
		sound = add_heap(clr, server_heap(clr, i), regions);
	add_threads(clr, threads, regions);
	return sound && settle(clr, regions) && clr->faults == faults;
}

void rs_clr_regions_free(struct rs_clr_regions *regions)
{
	rs_ranges_free(&regions->unused);
	rs_ranges_free(&regions->reserved);
	rs_array_free(regions);
}
