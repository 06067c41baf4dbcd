#include "libheap/findings/kept_areas.h"

#include <inttypes.h>
#include <stdio.h>

#include "libheap/findings/area_tally.h"
#include "libheap/runtimes/runtime.h"
#include "libheap/types/locals.h"

#define LENGTH_WITHIN (2 * RS_WORD) /* of a pointer, in its struct */

struct holding {
	struct rs_area_tally tally;
	char *owner;
	bool by_runtime;
	uint64_t slot; /* of the pointer to the largest range, or 0 */
};

struct holdings {
	RS_ARRAY_OF(struct holding *);
	struct rs_map by_name; /* holds them */
};

static void name_holder(struct rs_inquiry *inquiry, char **name, struct rs_pointer pointer)
{
	const struct rs_blocks *blocks = &inquiry->heap->blocks;
	const struct rs_thread *thread =
		rs_image_thread(inquiry->heap->subject->image, pointer.tid);
	char text[RS_TRAIL_SIZE];

	if (pointer.place == RS_IN_VARIABLE) {
		rs_say_address(inquiry, name, pointer.slot);
		rs_types_variable_member(inquiry->types, pointer.slot, text, sizeof text);
	} else if (pointer.place == RS_IN_BLOCK) {
		uint64_t block = rs_blocks_find(blocks, pointer.slot);

		rs_fold_trail(
			inquiry->retention, inquiry->owners,
			rs_retention_fold_of(inquiry->retention, rs_blocks_rank(blocks, block)),
			text);
		rs_say(inquiry, name, "%s", text);
		rs_type_member(rs_type_of_block(inquiry->types, block), pointer.slot - block, text,
			       sizeof text);
	} else {
		RS_AUTO_FREE char *local =
			thread ? rs_local_holding(inquiry->types, thread, pointer.value) : NULL;

		inquiry->failed |= thread && !local;
		rs_say(inquiry, name, "%s", local ? local : "");
		return;
	}
	/* All elements of an array are one owner. */
	text[strcspn(text, "[")] = '\0';
	if (text[0] != '\0')
		rs_say(inquiry, name, "%s%s", pointer.place == RS_IN_BLOCK ? "->" : ".", text);
}

static void hold(struct rs_inquiry *inquiry, struct holdings *holdings, const struct rs_area *area,
		 struct rs_range range, struct rs_pointer pointer)
{
	const struct rs_heap *heap = inquiry->heap;
	struct holding fresh = { .by_runtime = heap->runtimes[0] &&
					       rs_backing_of(area->mapping) == RS_ANONYMOUS };
	char key[RS_TRAIL_SIZE];

	if (rs_present_in(heap->subject->image, range) == 0)
		return;
	if (fresh.by_runtime)
		rs_say(inquiry, &fresh.owner, "the heap of %s", heap->runtimes);
	else
		name_holder(inquiry, &fresh.owner, pointer);
	snprintf(key, sizeof key, "%d%s", rs_backing_of(area->mapping),
		 fresh.owner ? fresh.owner : "");
	struct holding *holding = rs_map_find(&holdings->by_name, key, strlen(key));

	if (!holding && fresh.owner && rs_array_reserve(holdings, holdings->count + 1) &&
	    (holding = rs_map_add(&holdings->by_name, key, strlen(key), &fresh, sizeof fresh)))
		holdings->at[holdings->count++] = holding;
	else
		free(fresh.owner);
	inquiry->failed |= !holding;
	if (!holding)
		return;
	rs_area_tally_add(&holding->tally, heap->subject->image, area, range);
	if (holding->tally.largest.start == range.start)
		holding->slot = pointer.slot;
}

static bool base_precedes(const void *item, uint64_t address)
{
	return ((const struct rs_pointer *)item)->value < address;
}

/* Several owners' mappings may have merged. A pointer to the start of a page begins another's,
 * unless it may just as well be a passing one, or lead to an object within. */
static void share_out(struct rs_inquiry *inquiry, struct holdings *holdings,
		      const struct rs_areas *areas, const struct rs_area *area)
{
	struct rs_range part = { area->kept_from, area->range.end };
	struct rs_pointer holder = area->pointer;

	for (size_t i = rs_array_bisect(&areas->bases, base_precedes, part.start);
	     rs_backing_of(area->mapping) == RS_ANONYMOUS && i < areas->bases.count &&
	     areas->bases.at[i].value < part.end;
	     i++) {
		struct rs_pointer base = areas->bases.at[i];

		if (base.value == part.start ||
		    (base.place == RS_IN_THREAD && holder.place < RS_IN_THREAD) ||
		    (base.place == RS_IN_BLOCK && area->holds_objects &&
		     holder.place != RS_IN_OTHER))
			continue;
		hold(inquiry, holdings, area, (struct rs_range){ part.start, base.value }, holder);
		part.start = base.value;
		holder = base;
	}
	hold(inquiry, holdings, area, part, holder);
}

/* Nothing tells for sure where the owner's mapping ends. */
static void doubt_length(struct rs_inquiry *inquiry, struct rs_finding *finding,
			 const struct holding *holding)
{
	struct rs_range range = holding->tally.largest;
	uint64_t length = 0;

	if (holding->slot != 0 && rs_heap_word(inquiry->heap, holding->slot) == range.start)
		for (uint64_t at = holding->slot - LENGTH_WITHIN;
		     at <= holding->slot + LENGTH_WITHIN; at += RS_WORD) {
			uint64_t word = rs_heap_word(inquiry->heap, at);

			word -= word > range.start ? range.start : 0; /* an end */
			length = word <= rs_range_size(range) ? rs_max(length, word) : length;
		}
	if (rs_align_up(length, RS_PAGE) == rs_range_size(range))
		return;
	rs_say(inquiry, rs_evidence(inquiry, finding),
	       "The kernel merges neighbours: if this owner needs ");
	if (length >= RS_PAGE)
		rs_say(inquiry, &finding->evidence, "only the %s that stands beside its pointer",
		       as_size(length).text);
	else
		rs_say(inquiry, &finding->evidence, "less");
	rs_say(inquiry, &finding->evidence, ", the rest are mappings that munmap missed.");
}

static void report_holding(struct rs_inquiry *inquiry, const struct holding *holding)
{
	const struct rs_heap *heap = inquiry->heap;
	const struct rs_area_tally *tally = &holding->tally;
	struct rs_finding finding = { .kind = RS_FINDING_RETAINED,
				      .bytes = rs_area_tally_resident(heap->subject->image, tally),
				      .count = tally->ranges };
	struct rs_sampler sampler = { .bytes = tally->bytes };

	if (finding.bytes < (rs_is_runtimes_own(heap, holding->owner) ? rs_runtimes_due(inquiry)
								      : inquiry->least_bytes))
		return;
	bool shared = rs_backing_of(tally->mapping) == RS_SHARED_MEMORY;

	finding.shared = shared;
	rs_say(inquiry, &finding.owner, "%s", holding->owner);
	if (holding->by_runtime) {
		rs_say(inquiry, &finding.message, "%s is in mappings outside malloc, %s among them",
		       as_size(finding.bytes).text, holding->owner);
		rs_say(inquiry, &finding.advice,
		       "Objects there are not told apart, so ask the runtime's own heap profiler.");
		rs_inquiry_add(inquiry, finding);
		return;
	}
	rs_say(inquiry, &finding.message, "%s%s%s %s %s", holding->owner,
	       *holding->owner ? " keeps " : "", as_size(finding.bytes).text,
	       *holding->owner ? "of" : "is in",
	       shared ? "shared memory" : "memory that the program mapped itself");
	rs_say(inquiry, rs_evidence(inquiry, &finding), "%s %s at 0x%" PRIx64 "%s%.300s.",
	       tally->ranges > 1 ? "The largest range is" : "It lies in",
	       as_size(rs_range_size(tally->largest)).text, tally->largest.start,
	       shared ? ", of " : "", shared ? tally->mapping->name : "");
	if (!shared)
		doubt_length(inquiry, &finding, holding);
	rs_sample_pages(&sampler, heap, tally->largest);
	rs_tell_text(inquiry, &finding, &sampler.telling);
	rs_say(inquiry, &finding.advice, "%s",
	       shared ? "Every process that touches these pages counts them, though they exist "
			"once. If they are "
			"too many, make the segment smaller."
		      : "Bound its size, and give back what is no longer needed with munmap or "
			"madvise(MADV_DONTNEED).");
	rs_inquiry_add(inquiry, finding);
}

void rs_report_kept_areas(struct rs_inquiry *inquiry, const struct rs_areas *areas)
{
	RS_AUTO_FREE struct holdings holdings = { 0 };

	for (const struct rs_area *area = areas->at; area < rs_array_end(areas); area++)
		if (rs_backing_of(area->mapping) != RS_DISK_FILE)
			share_out(inquiry, &holdings, areas, area);
	for (size_t i = 0; i < holdings.count; i++) {
		report_holding(inquiry, holdings.at[i]);
		free(holdings.at[i]->owner);
	}
	rs_map_free(&holdings.by_name);
}
