#include "libheap/findings/usage.h"

#include "libscan/stacks.h"
#include "libscan/tcb.h"

uint64_t rs_present_in(const struct rs_image *image, struct rs_range range)
{
	return rs_memory_present_in(&image->memory, range);
}

/* The present bytes of `range` that are in the normal set `ranges`. */
static uint64_t present_among(const struct rs_image *image, struct rs_range range,
			      const struct rs_ranges *ranges)
{
	uint64_t bytes = 0;

	for (size_t i = rs_array_search(ranges, range.start);
	     i < ranges->count && ranges->at[i].start < range.end; i++)
		bytes += rs_present_in(image, rs_range_overlap(range, ranges->at[i]));
	return bytes;
}

uint64_t rs_bytes_in_blocks(const struct rs_heap *heap, struct rs_range pages)
{
	uint64_t bytes = 0;

	for (uint64_t at = pages.start, end; at < pages.end; at = end) {
		const struct rs_tile *tile = rs_blocks_tile(&heap->blocks, at);

		end = rs_min(rs_tile_end(at), pages.end);
		if (tile && !tile->cells && tile->carried)
			bytes += end - at;
		for (uint64_t next; tile && tile->cells && at < end; at = next) {
			next = rs_min(rs_tile_cell_end(tile, at), end);
			bytes += (uint64_t)__builtin_popcountll(rs_tile_cell(tile, at)->inside) *
				 (next - at) / (RS_CELL / RS_WORD);
		}
	}
	return bytes;
}

uint64_t rs_present_in_blocks(const struct rs_heap *heap, struct rs_range pages)
{
	uint64_t bytes = 0;

	for (struct rs_extent run; rs_memory_next(&heap->subject->image->memory, &pages, &run);)
		bytes += run.content == RS_PRESENT ? rs_bytes_in_blocks(heap, run.range) : 0;
	return bytes;
}

static int list_stacks(const struct rs_heap *heap, struct rs_ranges *outside_heap,
		       struct rs_error *err)
{
	const struct rs_image *image = heap->subject->image;
	const struct rs_mapping *main = rs_mappings_named(&image->mappings, "[stack]");
	RS_AUTO_FREE struct rs_tcbs tcbs = { 0 };
	int status = rs_tcbs_list(heap->subject, &tcbs, err);
	bool listed = !main || rs_ranges_add(outside_heap, main->range);

	for (size_t i = 0; listed && i < tcbs.count; i++)
		listed = rs_ranges_add_outside(
			outside_heap, rs_tcb_stack_block(&image->memory, tcbs.at[i].address),
			&heap->claimed);
	rs_ranges_normalise(outside_heap);
	return listed ? status : rs_fail_memory(err);
}

/* Of the heads that no root leads to, with all that they hold. */
static uint64_t present_under(const struct rs_heap *heap, const struct rs_verdicts *verdicts,
			      const struct rs_heads *heads)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < heads->count; i++) {
		const struct rs_head *head = &heads->at[i];

		for (size_t k = 0; head->state != RS_STATE_POSSIBLE && k <= head->held_blocks; k++)
			bytes += rs_present_in(
				heap->subject->image,
				rs_blocks_range(&heap->blocks,
						k ? verdicts->indirect.at[head->held_at + k - 1]
						  : head->start));
	}
	return bytes;
}

static uint64_t take(uint64_t *from, uint64_t wanted)
{
	wanted = rs_min(wanted, *from);
	*from -= wanted;
	return wanted;
}

int rs_usage_measure(uint64_t usage[RS_USES], const struct rs_heap *heap,
		     const struct rs_verdicts *verdicts, struct rs_error *err)
{
	const struct rs_image *image = heap->subject->image;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges stacks = { 0 };
	uint64_t anonymous = 0;
	uint64_t of_module_files = 0;
	uint64_t metadata = heap->header_bytes;

	memset(usage, 0, RS_USES * sizeof *usage);
	if (list_stacks(heap, &stacks, err) < 0)
		return err->code;
	for (const struct rs_mapping *mapping = image->mappings.at;
	     mapping < rs_array_end(&image->mappings); mapping++) {
		const struct rs_module *module =
			rs_modules_find(heap->subject->modules, mapping->range.start);
		uint64_t rest = rs_present_in(image, mapping->range);

		if (!rs_mapping_is_anonymous(mapping)) {
			of_module_files += module ? rest : 0;
			continue;
		}
		anonymous += rest;
		usage[RS_USE_FREE] +=
			take(&rest, present_among(image, mapping->range, &heap->claimed));
		usage[RS_USE_STACKS] += take(&rest, present_among(image, mapping->range, &stacks));
		usage[RS_USE_GLOBALS] +=
			take(&rest, module ? rs_present_in(image, rs_range_overlap(mapping->range,
										   module->range))
					   : 0);
		usage[RS_USE_MAPPINGS] += rest;
		usage[RS_USE_REACHABLE] += rs_present_in_blocks(heap, mapping->range);
		metadata += present_among(image, mapping->range, &heap->metadata);
	}
	/* What the allocators have, and is none of these, is free. */
	usage[RS_USE_REACHABLE] = take(&usage[RS_USE_FREE], usage[RS_USE_REACHABLE]);
	usage[RS_USE_LEAKED] =
		take(&usage[RS_USE_REACHABLE], present_under(heap, verdicts, &verdicts->heads));
	usage[RS_USE_GARBAGE] =
		take(&usage[RS_USE_REACHABLE], present_under(heap, verdicts, &verdicts->garbage));
	usage[RS_USE_COMMITTED] = take(&usage[RS_USE_FREE], heap->committed_bytes);
	usage[RS_USE_METADATA] = take(&usage[RS_USE_FREE], metadata);
	usage[RS_USE_CACHED] = take(&usage[RS_USE_FREE], heap->cached_bytes);
	/* The kernel's other anonymous pages are those that were written in private mappings of
	 * files. */
	uint64_t counted = image->residence.anonymous + image->residence.swapped;

	take(&counted, anonymous);
	usage[RS_USE_GLOBALS] += take(&counted, of_module_files);
	usage[RS_USE_MAPPINGS] += counted;
	usage[RS_USE_SHARED] = image->residence.shared;
	usage[RS_USE_FILES] = image->residence.files;
	return RS_OK;
}
