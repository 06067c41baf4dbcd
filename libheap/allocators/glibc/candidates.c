/* The library knows the number of its mapped chunks and the sum of their sizes. Of the sets that
 * have both, we take the one with the best evidence. */
#include "libheap/allocators/glibc/candidates.h"

#include <inttypes.h>

#include "libheap/words.h"

/* Weights. A program may protect or advise a part of a block, so none is a must. */
enum evidence {
	BOUNDED = 1, /* for each end at which a mapping or another candidate adjoins */
	ONE_MAPPING = 2,
	POINTED_AT = 8, /* some word holds the very address that malloc returned */
	CREDIBLE = ONE_MAPPING + BOUNDED,
	MOST_EVIDENCE = POINTED_AT + ONE_MAPPING + 2 * BOUNDED,
};

enum {
	MOST_STEPS = 1 << 22
};

struct sum {
	uint64_t chunks;
	uint64_t bytes;
};

static void count_in(struct sum *sum, const struct candidate *candidate)
{
	sum->chunks++;
	sum->bytes += rs_range_size(candidate->range);
}

static bool is_counted(struct sum sum, struct mapped_count counted)
{
	return counted.known && sum.chunks == counted.chunks && sum.bytes == counted.bytes;
}

/* From the lowest address up, each that has the evidence and lies in no earlier one. */
static struct sum choose_outermost(struct candidates *candidates, unsigned evidence)
{
	struct sum sum = { 0 };
	uint64_t reached = 0;

	for (size_t i = 0; i < candidates->count; i++) {
		struct candidate *candidate = &candidates->at[i];

		candidate->chosen =
			candidate->range.start >= reached && candidate->evidence >= evidence;
		if (candidate->chosen) {
			count_in(&sum, candidate);
			reached = candidate->range.end;
		}
	}
	return sum;
}

/* The last that starts at `address` or before it; else the first. */
static struct candidate *last_from(const struct candidates *candidates, uint64_t address)
{
	struct candidate *found = candidates->at;

	for (size_t left = candidates->count; left > 1; left -= left / 2)
		found += found[left / 2].range.start <= address ? left / 2 : 0;
	return found;
}

static bool is_edge(const struct rs_mappings *mappings, uint64_t address)
{
	return rs_mappings_find(mappings, address - 1) != rs_mappings_find(mappings, address);
}

static void weigh_places(const struct rs_mappings *mappings, struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++) {
		struct candidate *candidate = &candidates->at[i];
		struct candidate *next = last_from(candidates, candidate->range.end);
		const struct rs_mapping *home = rs_mappings_find(mappings, candidate->range.start);
		bool adjoins = next->range.start == candidate->range.end;

		if (is_edge(mappings, candidate->range.start))
			candidate->evidence = BOUNDED;
		if (adjoins)
			next->evidence = BOUNDED;
		if (adjoins || is_edge(mappings, candidate->range.end))
			candidate->evidence += BOUNDED;
		if (home && candidate->range.end <= home->range.end)
			candidate->evidence += ONE_MAPPING;
	}
}

static void weigh_pointers(const struct rs_heap *heap, struct candidates *candidates)
{
	struct rs_range span = { candidates->at[0].chunk,
				 candidates->at[candidates->count - 1].chunk + 2 * CHUNK_HEADER };

	for (struct rs_word_walk walk = rs_word_walk_over(heap, (struct rs_range){ 0, INT64_MAX });
	     rs_word_walk_next(&walk);) {
		/* Unless it was aligned, a block follows the header; then it begins a page, or lies
		 * at a power of two in its first. */
		uint64_t offset = walk.word % RS_PAGE;

		if (!rs_range_holds(span, walk.word) || (offset & (offset - 1)) != 0)
			continue;
		struct candidate *candidate = last_from(candidates, walk.word - CHUNK_HEADER);

		if (candidate->chunk + CHUNK_HEADER == walk.word)
			candidate->evidence |= POINTED_AT;
	}
}

static bool chosen_are_disjoint(const struct candidates *candidates)
{
	uint64_t reached = 0;

	for (size_t i = 0; i < candidates->count; i++) {
		if (!candidates->at[i].chosen)
			continue;
		if (candidates->at[i].range.start < reached)
			return false;
		reached = candidates->at[i].range.end;
	}
	return true;
}

/* Searches for candidates to drop that make up the `surplus`, those first in `doubted` first.
 * `dropped` has room for their places in that list. */
static bool drop_surplus(struct candidates *candidates, const size_t *doubted, size_t *dropped,
			 struct sum surplus)
{
	size_t depth = 0;

	for (size_t next = 0, steps = 0; steps < MOST_STEPS; steps++, next++) {
		if (depth == surplus.chunks && surplus.bytes == 0) {
			if (chosen_are_disjoint(candidates))
				return true;
			steps += candidates->count;
		}
		bool back = depth == surplus.chunks ||
			    candidates->count - next < surplus.chunks - depth;

		if (back && depth == 0)
			return false;
		next = back ? dropped[--depth] : next;

		struct candidate *candidate = &candidates->at[doubted[next]];

		if (back) {
			candidate->chosen = true;
			surplus.bytes += rs_range_size(candidate->range);
		} else if (rs_range_size(candidate->range) <= surplus.bytes) {
			candidate->chosen = false;
			surplus.bytes -= rs_range_size(candidate->range);
			dropped[depth++] = next;
		}
	}
	return false;
}

/* Whether a dropped candidate could as well take the place of `kept`. */
static bool has_double(const struct candidates *candidates, const struct candidate *kept,
		       const size_t *doubted, const size_t *dropped, size_t dropped_count)
{
	for (size_t i = 0; i < dropped_count; i++) {
		const struct candidate *other = &candidates->at[doubted[dropped[i]]];

		if (other->evidence >= kept->evidence &&
		    rs_range_size(other->range) == rs_range_size(kept->range))
			return true;
	}
	return false;
}

/* Gives 1 if a set has the library's count and nothing could stand in for a member, or else 0; -1
 * if memory ran out. */
static int choose_by_count(struct candidates *candidates, struct mapped_count counted)
{
	RS_AUTO_FREE size_t *doubted = calloc(2 * candidates->count + 1, sizeof *doubted);
	struct sum all = { 0 };

	if (!doubted)
		return -1;
	size_t *dropped = doubted + candidates->count;

	for (unsigned evidence = 0; evidence <= MOST_EVIDENCE; evidence++)
		for (size_t i = 0; i < candidates->count; i++)
			if (candidates->at[i].evidence == evidence) {
				doubted[all.chunks] = i;
				candidates->at[i].chosen = true;
				count_in(&all, &candidates->at[i]);
			}
	struct sum surplus = { all.chunks - counted.chunks, all.bytes - counted.bytes };

	if (!counted.known || all.chunks < counted.chunks || all.bytes < counted.bytes ||
	    !drop_surplus(candidates, doubted, dropped, surplus))
		return 0;
	for (size_t i = 0; i < candidates->count; i++)
		if (candidates->at[i].chosen && candidates->at[i].evidence < POINTED_AT &&
		    has_double(candidates, &candidates->at[i], doubted, dropped, surplus.chunks))
			return 0;
	return 1;
}

bool rs_glibc_choose(struct rs_heap *heap, struct candidates *candidates,
		     struct mapped_count counted)
{
	if (is_counted(choose_outermost(candidates, 0), counted))
		return true;
	weigh_places(&heap->subject->image->mappings, candidates);
	if (candidates->count > 0)
		weigh_pointers(heap, candidates);
	int chosen = choose_by_count(candidates, counted);

	if (chosen != 0)
		return chosen > 0;
	struct sum all = choose_outermost(candidates, 0);
	struct sum credible = choose_outermost(candidates, CREDIBLE);

	/* A chunk that a thread has mapped but not counted is in its registers. */
	if ((counted.changing || !counted.known) && all.chunks == credible.chunks)
		return true;
	/* What is left out is scanned as roots, and so is neither accused nor a cause of that. */
	choose_outermost(candidates, POINTED_AT);
	if (counted.changing)
		rs_heap_fault(heap, candidates->at[0].range.start, true,
			      "the mapped chunks are not those that glibc counts");
	else
		rs_notes_gap(&heap->notes, "mapped-chunks-differ", 0, 0,
			     "glibc counts %" PRIu64 " mapped chunks with %" PRIu64
			     " bytes, which cannot be told among the %zu pages that begin as one; "
			     "a header was overwritten, or other data looks like one",
			     counted.chunks, counted.bytes, candidates->count);
	return true;
}
