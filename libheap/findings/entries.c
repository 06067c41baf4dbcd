#include "libheap/findings/entries.h"

#include "libheap/graph/edges.h"

enum {
	SAMPLED_NODES = 2048,
	LINK_WORDS = 8,
	ROUNDS = 4,
	TABLE_WORDS = 8192,
	WIDEST_ELEMENT = 32, /* in words */
	FEWEST_ELEMENTS = 32,
	RARE = 16 /* what comes once in so many times is chance */
};

struct counter {
	const struct rs_inquiry *inquiry;
	const struct rs_piles *piles;
	uint32_t entry;
	bool *counted; /* by limb: its blocks are entries */
};

/* UINT32_MAX if the word points into no block. */
static uint32_t limb_at_word(const struct counter *counter, uint64_t word)
{
	const struct rs_blocks *blocks = &counter->inquiry->heap->blocks;
	uint64_t start = rs_blocks_find(blocks, word);

	return start ? rs_limb_index_of(counter->inquiry, counter->piles,
					rs_blocks_rank(blocks, start))
		     : UINT32_MAX;
}

static bool may_be_node(const struct rs_limb *limb, const struct rs_limb *entry)
{
	return limb->top == entry->top && limb->fold->type &&
	       limb->fold->type->evidence == RS_BY_LOOK &&
	       (strchr(limb->fold->type->shape, 'p') ||
		limb->own.bytes / limb->own.blocks == entry->own.bytes / entry->own.blocks);
}

static bool is_counted(const struct counter *counter, size_t rank)
{
	return counter->counted[rs_limb_index_of(counter->inquiry, counter->piles, (uint32_t)rank)];
}

/* By word, the limbs that some of the counted blocks point into. Gives how many those are. */
static size_t sample_links(const struct counter *counter, uint32_t (*links)[LINK_WORDS])
{
	const struct rs_heap *heap = counter->inquiry->heap;
	size_t stride = heap->blocks.count / SAMPLED_NODES + 1;
	size_t count = 0;

	for (size_t from = 0; from < heap->blocks.count; from += stride) {
		size_t end = rs_min(from + stride, heap->blocks.count);
		size_t rank =
			from + count % (end - from); /* an even pace could keep missing a sort */

		while (rank < end && !is_counted(counter, rank))
			rank++;
		if (rank == end)
			continue;
		struct rs_range block = rs_blocks_range(
			&heap->blocks, rs_blocks_select(&heap->blocks, (uint32_t)rank));

		for (uint64_t i = 0, at = block.start; i < LINK_WORDS; i++, at += RS_WORD) {
			uint64_t word = at < block.end ? rs_heap_word(heap, at) : 0;

			links[count][i] = rs_range_holds(block, word) ? UINT32_MAX
								      : limb_at_word(counter, word);
		}
		count++;
	}
	return count;
}

/* Slack and the remains of earlier uses may lead to nodes too, but in few blocks. */
static bool is_link(const struct counter *counter, uint32_t (*links)[LINK_WORDS], size_t count,
		    size_t word)
{
	size_t to_any = 0;
	size_t to_nodes = 0;

	for (size_t i = 0; i < count; i++) {
		to_any += links[i][word] != UINT32_MAX;
		to_nodes += links[i][word] != UINT32_MAX && counter->counted[links[i][word]];
	}
	return to_nodes * 4 > to_any && to_any * 4 > count;
}

/* A leaf or a shorter node looks different, but hangs where nodes link to each other. Gives how
 * many such it finds beside `nodes`. */
static uint64_t count_more_nodes(const struct counter *counter, uint64_t nodes, uint32_t *hits)
{
	const struct rs_piles *piles = counter->piles;
	const struct rs_limb *entry = &piles->limbs.at[counter->entry];
	uint32_t links[SAMPLED_NODES][LINK_WORDS];
	size_t count = sample_links(counter, links);
	uint64_t more = 0;

	memset(hits, 0, piles->limbs.count * sizeof *hits);
	for (size_t word = 0; word < LINK_WORDS; word++)
		for (size_t i = is_link(counter, links, count, word) ? 0 : count; i < count; i++)
			if (links[i][word] != UINT32_MAX)
				hits[links[i][word]]++;
	for (size_t i = 0; i < piles->limbs.count; i++) {
		const struct rs_limb *limb = &piles->limbs.at[i];

		/* The links must lead to a fair part of the limb's blocks. */
		if (hits[i] > 0 && !counter->counted[i] && i != entry->parent &&
		    may_be_node(limb, entry) &&
		    RARE * nodes * hits[i] >= limb->own.blocks * count) {
			counter->counted[i] = true;
			more += limb->own.blocks;
		}
	}
	return more;
}

/* Of words that are 'p' for a pointer to an entry, 'n' for a number, or 0: how many pointers an
 * element of that width has. 0 unless they keep to their columns, beside a column of numbers. */
static size_t count_columns(const char *words, size_t count, size_t width)
{
	size_t pointers[WIDEST_ELEMENT] = { 0 };
	size_t numbers[WIDEST_ELEMENT] = { 0 };
	size_t most = 0;
	size_t columns = 0;
	bool has_numbers = false;

	for (size_t i = 0; i < count; i++) {
		pointers[i % width] += words[i] == 'p';
		numbers[i % width] += words[i] == 'n';
		most = rs_max(most, pointers[i % width]);
	}
	for (size_t i = 0; i < width; i++) {
		if (pointers[i] >= most - most / RARE)
			columns++;
		else if (pointers[i] > most / RARE)
			return 0;
		else
			has_numbers |= numbers[i] >= most / 2;
	}
	return has_numbers && most >= FEWEST_ELEMENTS ? columns : 0;
}

/* An array of structs may have several blocks for each. The width at which the fewest words are
 * pointers is that of an element. */
static size_t blocks_per_element(const struct counter *counter)
{
	const struct rs_heap *heap = counter->inquiry->heap;
	const struct rs_limb *limbs = counter->piles->limbs.at;
	const struct rs_fold *above = limbs[limbs[counter->entry].parent].fold;
	char words[TABLE_WORDS];
	size_t best_columns = 1;
	size_t best_width = 1;

	if (!above->type)
		return 1;
	struct rs_range table =
		rs_blocks_range(&heap->blocks, rs_blocks_select(&heap->blocks, above->samples[0]));
	size_t count = rs_min(rs_range_size(table) / RS_WORD, TABLE_WORDS);

	for (size_t i = 0; i < count; i++) {
		uint64_t word = rs_heap_word(heap, table.start + i * RS_WORD);
		uint32_t limb = limb_at_word(counter, word);

		words[i] = (char)(limb == counter->entry       ? 'p'
				  : limb == UINT32_MAX && word ? 'n'
							       : 0);
	}
	for (size_t width = 2; width <= WIDEST_ELEMENT; width++) {
		size_t columns = count_columns(words, count, width);

		if (columns > 0 && columns * best_width < best_columns * width) {
			best_columns = columns;
			best_width = width;
		}
	}
	return best_columns;
}

uint64_t rs_count_nameless_entries(const struct rs_inquiry *inquiry, const struct rs_piles *piles,
				   uint32_t entry)
{
	RS_AUTO_FREE bool *counted = calloc(piles->limbs.count, sizeof *counted);
	RS_AUTO_FREE uint32_t *hits = calloc(piles->limbs.count, sizeof *hits);
	const struct counter counter = { inquiry, piles, entry, counted };
	uint64_t nodes = piles->limbs.at[entry].own.blocks;
	uint64_t more = 1;

	if (!counted || !hits)
		return 0;
	counted[entry] = true;
	for (int round = 0; more > 0 && round < ROUNDS; round++)
		nodes += more = count_more_nodes(&counter, nodes, hits);
	size_t each = blocks_per_element(&counter);

	return (nodes + each - 1) / each;
}
