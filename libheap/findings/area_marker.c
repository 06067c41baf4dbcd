/* .assume.mapping-base: a program that still uses a mapping has a pointer into its first page, or
 * else uses it as a stack. Nothing tells where it ends, so a pointer keeps all of its area that
 * lies above it. Were that false, we would call memory lost that is in use. */
#include <elf.h>

#include "libheap/findings/areas.h"
#include "libheap/words.h"

#define MOST_HEADER UINT64_C(64) /* between a mapping's start and the pointer that is kept */
#define LARGEST_GUARD RS_MIB
/* The kernel puts mappings this near its vDSO. A program that chooses an address may have it only
 * in its code. */
#define KERNELS_CHOICE (20480 * RS_GIB)

struct indices {
	RS_ARRAY_OF(size_t);
};

struct marker {
	struct rs_areas *areas;
	const struct rs_inquiry *inquiry;
	const struct rs_heap *heap;
	const struct rs_mappings *mappings;
	struct rs_ranges ranges; /* of the areas, normal */
	uint64_t *scanned_from;  /* by area */
	struct indices waiting;  /* areas with kept memory that is not yet scanned */
	struct indices reached;  /* areas that may be stacks */
	bool failed;
};

static void keep(struct marker *marker, size_t index, uint64_t from, struct rs_pointer pointer)
{
	struct rs_area *area = &marker->areas->at[index];

	from = rs_max(rs_align_down(from, RS_PAGE), area->range.start);
	if (from > area->kept_from)
		return;
	if (from < area->kept_from || pointer.value < area->pointer.value ||
	    (pointer.value == area->pointer.value && pointer.place < area->pointer.place))
		area->pointer = pointer;
	if (from < area->kept_from && area->kept_from == marker->scanned_from[index])
		marker->failed |= !rs_array_push(&marker->waiting, index);
	area->kept_from = from;
}

static size_t area_at(const struct rs_areas *areas, uint64_t address)
{
	size_t index = rs_array_search(areas, address);

	return index < areas->count && areas->at[index].range.start <= address ? index
									       : areas->count;
}

/* Whether `end` may be all that the program has of a stack, rather than the start of what follows.
 */
static bool may_be_stack_top(const struct rs_mappings *mappings, uint64_t end)
{
	const struct rs_mapping *stack = rs_mappings_find(mappings, end - 1);
	const struct rs_mapping *guard =
		stack ? rs_mappings_find(mappings, stack->range.start - 1) : NULL;

	return stack && stack->range.end == end &&
	       (!rs_mappings_find(mappings, end) ||
		(guard && guard->access == 0 && rs_range_size(guard->range) <= LARGEST_GUARD));
}

static void follow(struct marker *marker, struct rs_pointer pointer, bool from_area)
{
	struct rs_areas *areas = marker->areas;
	size_t index = area_at(areas, pointer.value);

	if (index < areas->count) {
		keep(marker, index, pointer.value, pointer);
		if (pointer.value % RS_PAGE > MOST_HEADER)
			areas->at[index].holds_objects |=
				!from_area && pointer.place == RS_IN_BLOCK;
		else if (pointer.value % RS_PAGE == 0 && !from_area && pointer.place != RS_IN_OTHER)
			marker->failed |= !rs_array_push(&areas->bases, pointer);
	}
	if (pointer.value % RS_PAGE == 0 && may_be_stack_top(marker->mappings, pointer.value) &&
	    (index = area_at(areas, --pointer.value)) < areas->count)
		keep(marker, index, pointer.value, pointer);
}

static uint64_t without_tag(uint64_t word)
{
	return word % (UINT64_C(1) << 48);
}

/* A word in an allocator's memory. */
static void follow_claimed(struct marker *marker, struct rs_pointer pointer)
{
	const struct rs_blocks *blocks = &marker->heap->blocks;
	uint64_t block = rs_blocks_find(blocks, pointer.slot);
	uint8_t state = block ? marker->inquiry->verdicts->states[rs_blocks_rank(blocks, block)]
			      : RS_STATE_REACHABLE;
	size_t index;

	pointer.place = block ? RS_IN_BLOCK : RS_IN_OTHER;
	if (state != RS_STATE_LEAKED && state != RS_STATE_INDIRECT) {
		if (block || rs_ranges_hold(&marker->heap->metadata, pointer.slot))
			follow(marker, pointer, false);
	} else if ((index = area_at(marker->areas, pointer.value)) < marker->areas->count) {
		marker->areas->at[index].leaked_at =
			rs_min(marker->areas->at[index].leaked_at, pointer.value);
	}
}

enum origin {
	FROM_ROOT,
	FROM_CLAIMED,
	FROM_AREA
};

/* Most pointers lead to the same place as the one before, so `dull` spares them a search. */
static void scan(struct marker *marker, struct rs_range range, struct rs_pointer pointer,
		 enum origin origin)
{
	const struct rs_ranges *ranges = &marker->ranges;
	uint64_t low = rs_max(ranges->at[0].start, 1);
	uint64_t span = ranges->at[ranges->count - 1].end - low;
	struct rs_range dull = { 0 };

	for (struct rs_word_walk walk = rs_word_walk_over(marker->heap, range);
	     rs_word_walk_next(&walk);) {
		uint64_t word = without_tag(walk.word);

		if (word - low > span || word - dull.start < dull.end - dull.start)
			continue;
		size_t next = rs_array_search(ranges, word - 1);

		if (word < ranges->at[next].start) {
			dull = (struct rs_range){ ranges->at[next - 1].end + 1,
						  ranges->at[next].start };
			continue;
		}
		pointer.value = word;
		pointer.slot = origin == FROM_AREA ? pointer.slot : walk.address;
		if (origin == FROM_CLAIMED)
			follow_claimed(marker, pointer);
		else
			follow(marker, pointer, origin == FROM_AREA);
		size_t index =
			origin == FROM_AREA ? area_at(marker->areas, word) : marker->areas->count;

		if (index < marker->areas->count)
			dull = (struct rs_range){ word, marker->areas->at[index].range.end };
	}
}

/* While a thread waits in the C library, that library's frames hold nothing of the program's but
 * its saved registers. Their gaps are full of what earlier calls left. Gives where those frames
 * end. */
static uint64_t scan_waiting_frames(struct marker *marker, const struct rs_source *source,
				    struct rs_pointer pointer)
{
	struct rs_subject *subject = marker->heap->subject;
	const struct rs_thread *thread = rs_image_thread(subject->image, source->tid);
	RS_AUTO_FREE struct rs_frames frames = { 0 };
	struct rs_error err;

	if (!thread || rs_call_number(&thread->context) < 0 ||
	    !rs_range_holds(source->range, rs_sp(&thread->context)))
		return source->range.start;
	marker->failed |= rs_subject_unwind(subject, thread, &frames, &err) < 0;
	for (size_t i = 0;
	     i < frames.count && !frames.at[i].guessed && (i == 0 || !frames.at[i].interrupted);
	     i++) {
		const struct rs_frame *frame = &frames.at[i];
		const struct rs_module *module =
			rs_modules_find(subject->modules, rs_frame_site(frame));

		for (size_t k = 0; k < RS_CALLEE_SAVED; k++)
			scan(marker,
			     (struct rs_range){ frame->saved_at[k], frame->saved_at[k] + RS_WORD },
			     pointer, FROM_ROOT);
		if (!module || !rs_module_is_libc(module))
			return rs_range_holds(source->range, frame->sp) ? frame->sp
									: source->range.start;
	}
	return source->range.start;
}

static void scan_source(struct marker *marker, const struct rs_source *source)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges parts = { 0 };
	struct rs_pointer pointer = { .place = source->kind == RS_SOURCE_GLOBAL ? RS_IN_VARIABLE
					       : source->tid != 0               ? RS_IN_THREAD
										: RS_IN_OTHER,
				      .tid = source->tid };
	struct rs_range range = source->range;

	if (source->kind == RS_SOURCE_STACK)
		range.start = scan_waiting_frames(marker, source, pointer);
	marker->failed |= source->kind == RS_SOURCE_MAPPING
				  ? !rs_ranges_add_outside(&parts, range, &marker->ranges)
				  : !rs_ranges_add(&parts, range);
	for (size_t i = 0; i < parts.count; i++)
		scan(marker, parts.at[i], pointer, FROM_ROOT);
}

static void scan_roots(struct marker *marker)
{
	const struct rs_sources *sources = marker->inquiry->sources;
	const struct rs_deposits *deposits = &marker->heap->subject->image->deposits;

	for (size_t i = 0; i < sources->list.count; i++)
		scan_source(marker, &sources->list.at[i]);
	for (const struct rs_source_word *word = sources->words.at;
	     word < rs_array_end(&sources->words); word++)
		follow(marker,
		       (struct rs_pointer){ without_tag(word->value), 0, RS_IN_THREAD, word->tid },
		       false);
	for (size_t i = 0; i < deposits->count; i++)
		follow(marker,
		       (struct rs_pointer){ without_tag(deposits->at[i].value),
					    .place = RS_IN_OTHER },
		       false);
	for (size_t i = 0; i < marker->heap->claimed.count; i++)
		scan(marker, marker->heap->claimed.at[i], (struct rs_pointer){ 0 }, FROM_CLAIMED);
}

/* Code is reached by relative jumps, and the break by asking the kernel. */
static bool needs_no_pointer(const struct rs_image *image, const struct rs_mapping *mapping)
{
	uint64_t vdso = rs_image_auxv(image, AT_SYSINFO_EHDR);
	uint64_t start = mapping->range.start;

	return (mapping->access & RS_EXECUTE) || strcmp(mapping->name, "[heap]") == 0 ||
	       rs_max(start, vdso) - rs_min(start, vdso) > KERNELS_CHOICE;
}

/* In an image with gaps, any pointer may be in one. */
static void keep_unproven(struct marker *marker)
{
	const struct rs_image *image = marker->heap->subject->image;
	bool has_gaps = image->notes.incomplete || marker->heap->notes.incomplete;

	for (size_t i = 0; i < marker->areas->count; i++) {
		const struct rs_area *area = &marker->areas->at[i];

		for (const struct rs_mapping *mapping = area->mapping;
		     mapping < rs_array_end(&image->mappings) &&
		     mapping->range.start < area->range.end;
		     mapping++)
			if ((has_gaps || needs_no_pointer(image, mapping)) &&
			    mapping->range.start < area->kept_from &&
			    area->range.start < area->kept_from)
				keep(marker, i, mapping->range.start,
				     (struct rs_pointer){ mapping->range.start,
							  .place = RS_IN_OTHER });
	}
}

static void scan_area(struct marker *marker, size_t index)
{
	const struct rs_area *area = &marker->areas->at[index];
	struct rs_range fresh = { area->kept_from, marker->scanned_from[index] };

	marker->scanned_from[index] = fresh.start;
	marker->failed |= !rs_array_push(&marker->reached, index);
	if (index + 1 < marker->areas->count && area[1].continues) {
		struct rs_pointer pointer = area->pointer;

		pointer.value = area[1].range.start;
		keep(marker, index + 1, pointer.value, pointer);
	}
	/* The variable that leads to a runtime's heap does not own all that its objects point to.
	 */
	scan(marker, fresh,
	     *marker->heap->runtimes ? (struct rs_pointer){ .place = RS_IN_OTHER } : area->pointer,
	     FROM_AREA);
}

/* A lowest pointer that is no mapping's start may be a stack's. A file is kept whole. */
static void keep_down_to_start(struct marker *marker, size_t index)
{
	const struct rs_area *area = &marker->areas->at[index];

	if (area->pointer.value % RS_PAGE > MOST_HEADER || !rs_mapping_is_anonymous(area->mapping))
		keep(marker, index,
		     rs_mappings_find(marker->mappings, area->kept_from)->range.start,
		     area->pointer);
}

static void scan_areas(struct marker *marker)
{
	while (!marker->failed && marker->waiting.count + marker->reached.count > 0)
		if (marker->waiting.count > 0)
			scan_area(marker, marker->waiting.at[--marker->waiting.count]);
		else
			keep_down_to_start(marker, marker->reached.at[--marker->reached.count]);
}

static int compare_bases(const void *left, const void *right)
{
	const struct rs_pointer *a = left;
	const struct rs_pointer *b = right;

	return a->value != b->value   ? rs_compare(a->value, b->value)
	       : a->place != b->place ? rs_compare(a->place, b->place)
				      : rs_compare(a->slot, b->slot);
}

bool rs_areas_mark(struct rs_areas *areas, const struct rs_inquiry *inquiry)
{
	RS_AUTO_FREE uint64_t *scanned_from = calloc(areas->count + 1, sizeof *scanned_from);
	struct marker marker = { .areas = areas,
				 .inquiry = inquiry,
				 .heap = inquiry->heap,
				 .mappings = &inquiry->heap->subject->image->mappings,
				 .scanned_from = scanned_from,
				 .failed = !scanned_from };

	for (size_t i = 0; !marker.failed && i < areas->count; i++) {
		scanned_from[i] = areas->at[i].range.end;
		marker.failed = !rs_ranges_add(&marker.ranges, areas->at[i].range);
	}
	if (!marker.failed && areas->count > 0) {
		scan_roots(&marker);
		scan_areas(&marker);
		keep_unproven(&marker);
		scan_areas(&marker);
		rs_array_sort(&areas->bases, compare_bases);
	}
	rs_ranges_free(&marker.ranges);
	rs_array_free(&marker.waiting);
	rs_array_free(&marker.reached);
	return !marker.failed;
}
