/* Memory that the program has mapped itself: what it has lost, and who keeps the rest. */
#include <inttypes.h>
#include <stdio.h>

#include "libheap/findings/areas.h"
#include "libheap/findings/kinds.h"
#include "libheap/findings/telling.h"

enum backing {
	ANONYMOUS,
	SHARED_MEMORY,
	DISK_FILE,
	BACKINGS
};

enum {
	SAMPLED_PAGES = 64
};

struct tally {
	uint64_t bytes;
	uint64_t size;
	uint64_t ranges;
	uint64_t last_end;
	struct rs_range largest;
	const struct rs_mapping *mapping; /* of that */
};

static enum backing backing_of(const struct rs_mapping *mapping)
{
	return rs_mapping_is_anonymous(mapping)     ? ANONYMOUS
	       : rs_mapping_is_memory_file(mapping) ? SHARED_MEMORY
						    : DISK_FILE;
}

static void count_range(struct tally *tally, const struct rs_image *image,
			const struct rs_area *area, struct rs_range range)
{
	enum backing backing = backing_of(area->mapping);
	/* The captured pages of a shared file need not be resident. */
	bool is_unknown = backing == DISK_FILE && (area->mapping->access & RS_SHARED);
	uint64_t present = is_unknown ? 0 : rs_present_in(image, range);

	if (range.start >= range.end || (present == 0 && backing != DISK_FILE))
		return;
	tally->bytes += present;
	tally->size += rs_range_size(range);
	tally->ranges += range.start != tally->last_end || backing != ANONYMOUS;
	tally->last_end = range.end;
	if (rs_range_size(range) > rs_range_size(tally->largest)) {
		tally->largest = range;
		tally->mapping = area->mapping;
	}
}

/* For memory that has a file, an image has only the kernel's sum. So at least as much of `size` is
 * resident as all other such mappings cannot account for. */
static uint64_t least_resident(const struct rs_image *image, uint64_t size)
{
	uint64_t resident = image->residence.files + image->residence.shared;
	uint64_t others = 0;

	for (const struct rs_mapping *mapping = image->mappings.at;
	     mapping < image->mappings.at + image->mappings.count; mapping++)
		if (!rs_mapping_is_anonymous(mapping) && mapping->access != 0)
			others += rs_range_size(mapping->range);
	others -= rs_min(others, size);
	return rs_min(size, resident - rs_min(resident, others));
}

static uint64_t resident_in(const struct rs_image *image, const struct tally *tally)
{
	enum backing backing = tally->mapping ? backing_of(tally->mapping) : ANONYMOUS;

	if (backing == DISK_FILE)
		return rs_max(tally->bytes, least_resident(image, tally->size));
	/* Other processes may have touched its pages. */
	return backing == SHARED_MEMORY && image->residence.anonymous != 0
		       ? rs_min(tally->bytes, image->residence.shared)
		       : tally->bytes;
}

/* Samples the present pages of `range`, one in every `stride` bytes of them. */
static void sample(struct rs_telling *telling, const struct rs_heap *heap, struct rs_range range,
		   uint64_t stride, uint64_t *skip)
{
	for (struct rs_extent run; rs_memory_next(&heap->subject->image->memory, &range, &run);) {
		uint64_t size = run.content == RS_PRESENT ? rs_range_size(run.range) : 0;

		for (; *skip < size; *skip += stride)
			rs_telling_add(telling, heap,
				       (struct rs_range){ run.range.start + *skip,
							  run.range.start + *skip + RS_PAGE });
		*skip -= size;
	}
}

/* An odd number of pages, so that it does not keep to one place in mappings of a round size. */
static uint64_t stride_for(uint64_t bytes)
{
	return (bytes / RS_PAGE / SAMPLED_PAGES | 1) * RS_PAGE;
}

static void advise_on_lost(struct rs_inquiry *inquiry, struct rs_finding *finding,
			   enum backing backing, bool by_leaks)
{
	rs_say(inquiry, &finding->advice, "%s",
	       by_leaks ? "Only leaked blocks point to it: call munmap where they should be freed. "
			  "`rootscan leaks` lists them."
	       : backing != ANONYMOUS
		       ? "Call munmap on every path once the work is done; closing the descriptor "
			 "or "
			 "removing the file unmaps nothing."
		       : "Call munmap on every path, with the whole length that mmap was given. "
			 "`strace -k -e trace=mmap,munmap` shows who maps it.");
}

static void report_lost(struct rs_inquiry *inquiry, const struct rs_areas *areas,
			enum backing backing)
{
	const struct rs_image *image = inquiry->heap->subject->image;
	struct tally all = { 0 };
	struct tally merged = { 0 };
	struct tally by_leaks = { 0 };
	struct rs_telling telling = { 0 };

	for (const struct rs_area *area = areas->at; area < areas->at + areas->count; area++) {
		struct rs_range lost = { area->range.start, area->kept_from };

		if (backing_of(area->mapping) != backing)
			continue;
		count_range(&all, image, area, lost);
		if (lost.end < area->range.end)
			count_range(&merged, image, area, lost);
		count_range(&by_leaks, image, area, (struct rs_range){ area->leaked_at, lost.end });
	}
	struct rs_finding finding = { .kind = RS_FINDING_MAPPINGS,
				      .bytes = resident_in(image, &all),
				      .count = all.ranges };
	bool unsure = merged.size > all.size / 2;

	if (finding.bytes < inquiry->least_bytes)
		return;
	rs_say(inquiry, &finding.message,
	       "%s%s is %slost in %s that the program mapped and no longer points to",
	       backing == DISK_FILE ? "At least " : "", as_size(finding.bytes).text,
	       unsure ? "probably " : "", as_count(all.ranges, "range").text);
	rs_say(inquiry, rs_evidence(inquiry, &finding), "%s %s at 0x%" PRIx64,
	       all.ranges > 1 ? "The largest is" : "It is",
	       as_size(rs_range_size(all.largest)).text, all.largest.start);
	if (backing != ANONYMOUS)
		rs_say(inquiry, &finding.evidence, ", of %.300s.", all.mapping->name);
	else
		rs_say(inquiry, &finding.evidence, "%s.",
		       unsure ? ", just below memory in use, with which the kernel has merged it"
			      : "; the kernel merges neighbours, so that may be many calls of "
				"mmap");
	for (uint64_t i = 0, skip = 0; i < areas->count; i++)
		if (backing_of(areas->at[i].mapping) == backing)
			sample(&telling, inquiry->heap,
			       (struct rs_range){ areas->at[i].range.start,
						  areas->at[i].kept_from },
			       stride_for(all.size > all.bytes && backing == DISK_FILE ? all.size
										       : all.bytes),
			       &skip);
	rs_tell_text(inquiry, &finding, &telling);
	rs_tell_pointers(inquiry, &finding, &telling);
	advise_on_lost(inquiry, &finding, backing, by_leaks.size > all.size / 2);
	rs_inquiry_add(inquiry, finding);
}

struct holding {
	struct tally tally;
	char *owner;
	bool by_runtime;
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
		rs_say(inquiry, name, "%s%s", thread ? "stack of " : "",
		       thread ? thread->name : "");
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
					       backing_of(area->mapping) == ANONYMOUS };
	char key[RS_TRAIL_SIZE];

	if (rs_present_in(heap->subject->image, range) == 0)
		return;
	if (fresh.by_runtime)
		rs_say(inquiry, &fresh.owner, "the heap of %s", heap->runtimes);
	else
		name_holder(inquiry, &fresh.owner, pointer);
	snprintf(key, sizeof key, "%d%s", backing_of(area->mapping),
		 fresh.owner ? fresh.owner : "");
	struct holding *holding = rs_map_find(&holdings->by_name, key, strlen(key));

	if (!holding && fresh.owner && rs_array_reserve(holdings, holdings->count + 1) &&
	    (holding = rs_map_add(&holdings->by_name, key, strlen(key), &fresh, sizeof fresh)))
		holdings->at[holdings->count++] = holding;
	else
		free(fresh.owner);
	if (holding)
		count_range(&holding->tally, heap->subject->image, area, range);
	inquiry->failed |= !holding;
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
	     backing_of(area->mapping) == ANONYMOUS && i < areas->bases.count &&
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

static void report_holding(struct rs_inquiry *inquiry, const struct holding *holding)
{
	const struct rs_heap *heap = inquiry->heap;
	const struct tally *tally = &holding->tally;
	struct rs_finding finding = { .kind = RS_FINDING_RETAINED,
				      .bytes = resident_in(heap->subject->image, tally),
				      .count = tally->ranges };
	struct rs_telling telling = { 0 };

	if (finding.bytes < inquiry->least_bytes)
		return;
	bool shared = backing_of(tally->mapping) == SHARED_MEMORY;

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
		rs_say(inquiry, rs_evidence(inquiry, &finding),
		       "The kernel merges neighbours: if this owner needs less, the rest are "
		       "mappings that munmap missed.");
	sample(&telling, heap, tally->largest, stride_for(tally->bytes), &(uint64_t){ 0 });
	rs_tell_text(inquiry, &finding, &telling);
	rs_say(inquiry, &finding.advice, "%s",
	       shared ? "Every process that touches these pages counts them, though they exist "
			"once. If they are "
			"too many, make the segment smaller."
		      : "Bound its size, and give back what is no longer needed with munmap or "
			"madvise(MADV_DONTNEED).");
	rs_inquiry_add(inquiry, finding);
}

static void report_kept(struct rs_inquiry *inquiry, const struct rs_areas *areas)
{
	RS_AUTO_FREE struct holdings holdings = { 0 };

	for (const struct rs_area *area = areas->at; area < areas->at + areas->count; area++)
		if (backing_of(area->mapping) != DISK_FILE)
			share_out(inquiry, &holdings, areas, area);
	for (size_t i = 0; i < holdings.count; i++) {
		report_holding(inquiry, holdings.at[i]);
		free(holdings.at[i]->owner);
	}
	rs_map_free(&holdings.by_name);
}

/* Looking for pointers takes a pass over all memory. */
static bool may_matter(const struct rs_inquiry *inquiry, const struct rs_areas *areas)
{
	const struct rs_image *image = inquiry->heap->subject->image;
	struct tally tallies[BACKINGS] = { 0 };

	for (const struct rs_area *area = areas->at; area < areas->at + areas->count; area++)
		count_range(&tallies[backing_of(area->mapping)], image, area, area->range);
	for (size_t i = 0; i < BACKINGS; i++)
		if (resident_in(image, &tallies[i]) >= inquiry->least_bytes)
			return true;
	return false;
}

void rs_find_mappings(struct rs_inquiry *inquiry)
{
	RS_CLEANUP(rs_areas_free) struct rs_areas areas = { 0 };

	inquiry->failed |= !rs_areas_list(&areas, inquiry->heap);
	if (inquiry->failed || !may_matter(inquiry, &areas))
		return;
	inquiry->failed = !rs_areas_mark(&areas, inquiry);
	for (enum backing backing = ANONYMOUS; backing < BACKINGS; backing++)
		report_lost(inquiry, &areas, backing);
	report_kept(inquiry, &areas);
}
