/* Each disguise gives chance more ways to hide a leak, so the fewer bits of a word we go by, the
 * nearer it must point to a block's start. */
#include "libheap/graph/disguises.h"

#include "libheap/graph/edges.h"

#define NEAR RS_PAGE
#define NEAR_IN_FOUR_BYTES UINT64_C(256)
#define HEADER UINT64_C(15)
#define SPAN_GAP (256 * RS_GIB)

void rs_spans_add(struct rs_spans *spans, struct rs_range range)
{
	if (spans->count == 0 || (spans->count < RS_LOST_SPANS &&
				  range.start - spans->at[spans->count - 1].end > SPAN_GAP))
		spans->at[spans->count++].start = range.start;
	spans->at[spans->count - 1].end = range.end;
}

uint64_t rs_pointer_guard(const struct rs_heap *heap)
{
	const struct rs_threads *threads = &heap->subject->image->threads;
	uint64_t guard = 0;

	for (size_t i = 0; guard == 0 && i < threads->count; i++)
		guard = rs_heap_word(heap, rs_thread_pointer(&threads->at[i].context) +
						   RS_POINTER_GUARD_AT);
	return guard;
}

/* The bits that an address leaves zero become the lowest, and are the same in all mangled ones. */
struct rs_veil rs_veil_over(struct rs_range span, uint64_t guard)
{
	const uint32_t mask = (1U << RS_MANGLE_TURN) - 1;

	return (struct rs_veil){
		.low = (uint32_t)((span.start & RS_USUAL_ADDRESS_MASK) >> 8 * RS_KEY_AT),
		.span = (uint32_t)rs_min((rs_range_size(span) >> 8 * RS_KEY_AT) + 1, UINT32_MAX),
		.tag_mask = mask,
		.tag = guard != 0 ? (uint32_t)rs_mangle(0, guard) & mask : ~mask,
	};
}

static void add_lost(struct rs_lost *lost, struct rs_range block)
{
	rs_spans_add(&lost->spans, block);

	uint64_t first = block.start >> RS_LOST_GRAIN_SHIFT;
	uint64_t last = rs_min(block.end >> RS_LOST_GRAIN_SHIFT, first + RS_LOST_GRAINS);

	for (uint64_t grain = first; grain <= last; grain++)
		lost->grains[grain % RS_LOST_GRAINS / 64] |= UINT64_C(1) << grain % 64;
}

void rs_lost_gather(struct rs_lost *lost, const struct rs_heap *heap)
{
	struct rs_block_walk walk = { .blocks = &heap->blocks, .unmarked_only = true };

	lost->heap = heap;
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;)
		if (!rs_ranges_hold(&heap->traced, start))
			add_lost(lost, rs_blocks_range(&heap->blocks, start));
	lost->guard = rs_pointer_guard(heap);
}

static bool may_be_lost(const struct rs_lost *lost, uint64_t address)
{
	uint64_t grain = (address >> RS_LOST_GRAIN_SHIFT) % RS_LOST_GRAINS;

	return lost->grains[grain / 64] >> grain % 64 & 1;
}

/* The unmarked block that holds `address` at most `depth` bytes after its start, or 0. */
static uint64_t lost_at(const struct rs_lost *lost, uint64_t address, uint64_t depth)
{
	const struct rs_blocks *blocks = &lost->heap->blocks;
	uint64_t start = rs_blocks_find(blocks, address);

	return start != 0 && address - start <= depth &&
			       !(rs_blocks_cell(blocks, start)->marks & rs_cell_bit(start)) &&
			       !rs_ranges_hold(&lost->heap->traced, start)
		       ? start
		       : 0;
}

/* The address after a block is often something else's: a block, a mapping, or the break. */
static bool is_nothing_else(const struct rs_heap *heap, uint64_t address)
{
	const struct rs_mappings *mappings = &heap->subject->image->mappings;
	const struct rs_mapping *before = rs_mappings_find(mappings, address - 1);

	if (rs_blocks_find(&heap->blocks, address) != 0 || rs_ranges_hold(&heap->metadata, address))
		return false;
	return address % RS_PAGE != 0 || rs_ranges_hold(&heap->claimed, address) ||
	       (!rs_mappings_find(mappings, address) &&
		!(before && strcmp(before->name, "[heap]") == 0));
}

static struct rs_sighting sight_aligned(const struct rs_lost *lost, uint64_t slot, uint64_t word)
{
	struct rs_sighting seen = { slot, word, lost_at(lost, word, UINT64_MAX),
				    RS_REASON_INTERIOR };

	if (seen.target != 0) {
		if (seen.target != word && slot != 0 && rs_is_leftover(lost->heap, slot))
			seen.target = 0;
	} else if (word > RS_USUAL_ADDRESS_MASK) {
		seen.target = lost_at(lost, word & RS_USUAL_ADDRESS_MASK, NEAR);
		seen.reason = RS_REASON_TAGGED;
	} else if ((seen.target = lost_at(lost, word - 1, UINT64_MAX)) != 0) {
		seen.target = is_nothing_else(lost->heap, word) ? seen.target : 0;
		seen.reason = RS_REASON_PAST_END;
	}
	return seen;
}

struct rs_sighting rs_lost_sight(const struct rs_lost *lost, uint64_t word)
{
	return sight_aligned(lost, 0, word);
}

static struct rs_sighting sight_unaligned(const struct rs_lost *lost, uint64_t slot, uint64_t word)
{
	uint64_t address = word & RS_USUAL_ADDRESS_MASK;
	bool small = address >> 32 == 0; /* such numbers are everywhere */
	struct rs_sighting seen = { slot, word, 0, RS_REASON_UNALIGNED };

	if (address == word)
		seen.target = lost_at(lost, word, small ? HEADER : NEAR);
	else if (!small) /* tagged as well, or kept in six bytes */
		seen.target = lost_at(lost, address, 0);
	return seen;
}

struct search {
	const struct rs_lost *lost;
	rs_sighted *sighted;
	void *context;
};

static void tell(const struct search *search, struct rs_sighting sighting)
{
	const struct rs_heap *heap = search->lost->heap;

	if (sighting.target != 0 && !rs_is_muted(heap, sighting.slot) &&
	    !rs_is_muted(heap, sighting.slot + RS_WORD - 1))
		search->sighted(search->context, &sighting);
}

/* The bytes go on for a word past the piece. */
static void search_addresses(const struct search *search, struct rs_range piece,
			     const uint8_t *bytes, struct rs_range span)
{
	uint32_t hits[RS_PIECE];
	const struct rs_veil veil = rs_veil_over(span, 0);
	size_t count = rs_kernel_best()->sift_bytes(veil.low, veil.span, bytes + RS_KEY_AT,
						    rs_range_size(piece), hits);

	for (size_t i = 0; i < count; i++) {
		uint64_t slot = piece.start + hits[i];
		uint64_t word;

		memcpy(&word, bytes + hits[i], sizeof word);
		if (may_be_lost(search->lost, word))
			tell(search, slot % RS_WORD == 0
					     ? sight_aligned(search->lost, slot, word)
					     : sight_unaligned(search->lost, slot, word));
	}
}

static void search_mangled(const struct search *search, struct rs_range piece,
			   const uint64_t *words)
{
	const struct rs_lost *lost = search->lost;
	const struct rs_veil veil = rs_veil_over((struct rs_range){ 0 }, lost->guard);
	const struct rs_sieve sieve = { .tag_mask = veil.tag_mask,
					.tag = veil.tag,
					.other_tag = veil.tag,
					.span = UINT64_MAX };
	uint32_t hits[RS_SIEVE_WORDS + RS_SIEVE_SLACK];
	size_t count = rs_kernel_best()->sift(&sieve, words, rs_range_size(piece) / RS_WORD, hits);

	for (size_t i = 0; i < count; i++) {
		uint64_t word = words[hits[i]];

		tell(search, (struct rs_sighting){
				     piece.start + hits[i] * RS_WORD, word,
				     lost_at(lost, rs_demangle(word, lost->guard), UINT64_MAX),
				     RS_REASON_MANGLED });
	}
}

static void tell_operand(const struct search *search, uint64_t slot, uint64_t address,
			 uint64_t depth)
{
	if (address != 0 && may_be_lost(search->lost, address))
		tell(search,
		     (struct rs_sighting){ slot, address, lost_at(search->lost, address, depth),
					   RS_REASON_CODE });
}

/* Compiled code names a member or an element by its own address, often in four bytes. */
static void search_code(const struct search *search, struct rs_range range)
{
	const struct rs_memory *memory = &search->lost->heap->subject->image->memory;
	uint8_t code[RS_PAGE + RS_OPERAND_BYTES];

	for (uint64_t page = range.start; page < range.end; page += RS_PAGE) {
		memset(code, 0, sizeof code);
		rs_memory_read(memory, page, code, sizeof code);
		for (size_t i = 0; i < rs_min(RS_PAGE, range.end - page); i++) {
			struct rs_operand operand = rs_operand_after(code + i, page + i);

			tell_operand(search, page + i + 1, operand.wide, UINT64_MAX);
			tell_operand(search, page + i + 1, operand.narrow, NEAR_IN_FOUR_BYTES);
		}
	}
}

/* Their slots are muted, since no bytes there are the address. */
static void search_numbers(const struct search *search, struct rs_range range)
{
	const struct rs_disguises *numbers = &search->lost->heap->numbers;

	for (size_t i = rs_disguises_from(numbers, range.start);
	     i < numbers->count && numbers->at[i].slot < range.end; i++) {
		const struct rs_disguised *number = &numbers->at[i];

		if (lost_at(search->lost, number->target, 0) != 0)
			search->sighted(search->context,
					&(struct rs_sighting){ number->slot, number->word,
							       number->target, RS_REASON_NUMBER });
	}
}

static void search_piece(const struct search *search, struct rs_range piece, const void *bytes)
{
	for (size_t i = 0; i < search->lost->spans.count; i++)
		search_addresses(search, piece, bytes, search->lost->spans.at[i]);
	if (search->lost->guard != 0)
		search_mangled(search, piece, bytes);
}

/* The pieces do not depend on how the image is held, and so nor does the order of the sightings. */
static void search_run(const struct search *search, struct rs_extent run)
{
	uint64_t last = rs_max(run.range.start, rs_align_down(run.range.end - 1, RS_PIECE));
	uint64_t words[RS_SIEVE_WORDS + 1];

	for (uint64_t at = run.range.start, end; at < last; at = end) {
		end = rs_align_up(at + 1, RS_PIECE);
		search_piece(search, (struct rs_range){ at, end },
			     run.bytes + (at - run.range.start));
	}
	/* What follows the last word may lie elsewhere in our copy. */
	memcpy(words, run.bytes + (last - run.range.start), run.range.end - last);
	words[(run.range.end - last) / RS_WORD] = rs_heap_word(search->lost->heap, run.range.end);
	search_piece(search, (struct rs_range){ last, run.range.end }, words);
}

static void search_data(const struct search *search, struct rs_range rest)
{
	const struct rs_memory *memory = &search->lost->heap->subject->image->memory;
	struct rs_window window;

	for (struct rs_extent run; rs_memory_next_bytes(memory, &rest, &run, &window);)
		if (run.content == RS_PRESENT)
			search_run(search, run);
}

static void search_suspects(const struct search *search, struct rs_range tile,
			    const struct rs_pieces *suspects)
{
	for (uint64_t start = tile.start, end; start < tile.end; start = end + RS_PIECE) {
		for (end = start; end < tile.end && rs_pieces_hold(suspects, end);)
			end += RS_PIECE;
		search_data(search, (struct rs_range){ start, end });
	}
}

void rs_lost_search(const struct rs_lost *lost, struct rs_range range,
		    const struct rs_pieces *suspects, rs_sighted *sighted, void *context)
{
	const struct search search = { lost, sighted, context };
	const struct rs_image *image = lost->heap->subject->image;
	const struct rs_mappings *mappings = &image->mappings;
	struct rs_extent run;

	search_numbers(&search, range);
	for (size_t i = rs_array_search(mappings, range.start);
	     i < mappings->count && mappings->at[i].range.start < range.end; i++)
		for (struct rs_range rest = rs_range_overlap(range, mappings->at[i].range);
		     (mappings->at[i].access & RS_EXECUTE) &&
		     rs_memory_next(&image->memory, &rest, &run);)
			if (run.content == RS_PRESENT)
				search_code(&search, run.range);
	if (suspects)
		search_suspects(&search, range, suspects);
	else
		search_data(&search, range);
}
