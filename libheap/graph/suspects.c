#include "libheap/graph/suspects.h"

/* A tagged or unaligned pointer counts only near a block's start, and so near a tile with cells. */
bool rs_suspicion_form(struct rs_suspicion *suspicion, const struct rs_heap *heap)
{
	const struct rs_tiles *tiles = &heap->blocks.tiles;
	uint64_t guard = rs_pointer_guard(heap);
	struct rs_spans spans = { 0 };

	for (size_t i = 0; i < tiles->count; i++)
		if (tiles->at[i]->cells)
			rs_spans_add(&spans, (struct rs_range){ tiles->at[i]->address,
								tiles->at[i]->address + RS_TILE });
	for (size_t i = 0; i < spans.count; i++)
		suspicion->veils[i] = rs_veil_over(spans.at[i], guard);
	suspicion->count = spans.count;
	return rs_blocks_span(&heap->blocks).end <= RS_USUAL_ADDRESS_MASK;
}

static void screen(const struct rs_screening *screening, uint64_t address, const uint64_t *words,
		   size_t count)
{
	const struct rs_suspicion *suspicion = screening->suspicion;

	for (size_t i = 0; i < suspicion->count && !rs_pieces_hold(screening->suspects, address);
	     i++)
		if (rs_kernel_best()->any_veiled(&suspicion->veils[i], words, count))
			rs_pieces_add(screening->suspects, address);
}

/* A pointer that begins in a piece's last word ends in the next piece. */
void rs_screening_take(struct rs_screening *screening, struct rs_range piece, const uint64_t *words)
{
	size_t last = rs_range_size(piece) / RS_WORD - 1;

	if (screening->end == piece.start)
		screen(screening, piece.start - RS_WORD,
		       (const uint64_t[]){ screening->last_word, words[0] }, 1);
	else
		rs_screening_end(screening);
	screen(screening, piece.start, words, last);
	screening->last_word = words[last];
	screening->end = piece.end;
}

void rs_screening_end(struct rs_screening *screening)
{
	if (screening->end != 0)
		rs_pieces_add(screening->suspects, screening->end - RS_WORD);
}
