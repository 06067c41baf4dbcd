/* The index of blocks against a plain list of ranges. */
#include "libheap/blocks.h"
#include "tests/unit/unit.h"

enum {
	ROUNDS = 60,
	CHANGES = 300,
	TILES = 8
};

/* The tiles straddle two leaves of the tile map. */
#define BASE ((UINT64_C(1) << RS_LEAF_SHIFT) - TILES / 2 * RS_TILE)

static const struct rs_mirror no_pages;

struct list {
	struct rs_range at[CHANGES];
	size_t count;
};

static uint64_t near(uint64_t address)
{
	return address + (random_below(5) - 2) * RS_WORD;
}

static uint64_t any_address(const struct list *list)
{
	struct rs_range known =
		list->count ? list->at[random_below(list->count)] : (struct rs_range){ BASE, BASE };
	uint64_t tile = BASE + random_below(TILES) * RS_TILE;

	return random_of(near(tile), near(tile + (random_below(7) - 3) * RS_CELL),
			 near(known.start), near(known.end), known.end,
			 tile + random_below(RS_TILE_CELLS * 64) * RS_WORD);
}

static struct rs_range any_range(const struct list *list)
{
	uint64_t start = any_address(list);
	uint64_t end = random_of(
		start + RS_WORD, start + random_below(70) * RS_WORD, near(start + RS_CELL),
		near(rs_align_up(start, RS_CELL)), near(rs_tile_end(start)),
		near(rs_tile_end(start) + random_below(3) * RS_TILE), any_address(list));

	return (struct rs_range){ start, rs_max(end, start + RS_WORD) };
}

static void add(struct rs_blocks *blocks, struct list *list, struct rs_range block)
{
	bool overlaps = false;

	for (size_t i = 0; i < list->count; i++)
		overlaps |= list->at[i].start < block.end && block.start < list->at[i].end;
	assert_int_equal(rs_blocks_add(blocks, block), overlaps ? RS_OVERLAPS : RS_ADDED);
	if (!overlaps)
		list->at[list->count++] = block;
}

static void remove_at(struct rs_blocks *blocks, struct list *list, uint64_t start)
{
	uint64_t size = 0;

	for (size_t i = 0; size == 0 && i < list->count; i++)
		if (list->at[i].start == start) {
			size = rs_range_size(list->at[i]);
			list->at[i] = list->at[--list->count];
		}
	assert_int_equal(rs_blocks_remove(blocks, start), size);
}

/* The list is sorted. */
static void check_address(const struct rs_blocks *blocks, const struct list *list, uint64_t address)
{
	struct rs_range span = { address, any_address(list) };
	const struct rs_tile *tile = rs_blocks_tile(blocks, address);
	struct rs_range holder = { 0 };
	uint64_t next = 0;

	for (size_t i = list->count; i-- > 0;) {
		if (rs_range_holds(list->at[i], address))
			holder = list->at[i];
		if (span.start <= list->at[i].start && list->at[i].start < span.end)
			next = list->at[i].start;
	}
	assert_int_equal(rs_blocks_find(blocks, address), holder.start);
	assert_int_equal(tile ? rs_tile_rank_at(tile, address) : RS_NO_RANK,
			 holder.start ? rs_blocks_rank(blocks, holder.start) : RS_NO_RANK);
	assert_int_equal(rs_blocks_size(blocks, address),
			 holder.start == address ? rs_range_size(holder) : 0);
	if (address >= BASE - RS_TILE && address < span.end)
		assert_int_equal(rs_blocks_next(blocks, span), next);
}

static void check_sealed(const struct rs_blocks *blocks, const struct list *list)
{
	struct rs_block_walk walk = { .blocks = blocks };
	uint64_t bytes = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct rs_range block = list->at[i];

		bytes += rs_range_size(block);
		assert_int_equal(rs_block_walk_next(&walk), block.start);
		assert_int_equal(rs_blocks_rank(blocks, block.start), i);
		assert_int_equal(rs_blocks_select(blocks, (uint32_t)i), block.start);
		uint64_t small =
			rs_tile_small_size(rs_blocks_tile(blocks, block.start), block.start);

		assert_int_equal(small ? small : rs_blocks_size(blocks, block.start),
				 rs_range_size(block));
		check_address(blocks, list, block.start);
		check_address(blocks, list, block.start - 1);
		check_address(blocks, list, block.start + random_below(rs_range_size(block)));
		check_address(blocks, list, block.end - 1);
		check_address(blocks, list, block.end);
	}
	assert_int_equal(rs_block_walk_next(&walk), 0);
	assert_int_equal(blocks->count, list->count);
	assert_int_equal(blocks->bytes, bytes);
	for (int i = 0; i < CHANGES; i++)
		check_address(blocks, list,
			      random_of(any_address(list), any_address(list), random_word(), 0,
					UINT64_MAX));
}

static void agrees_with_a_list(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		/* Resident tiles soon get all their cells, and the others only those that differ.
		 */
		struct rs_extent pages = { { BASE, BASE + random_of(1, 2, TILES) * RS_TILE },
					   RS_PRESENT,
					   NULL };
		const struct rs_memory memory = { .at = &pages, .count = random_below(2) };
		RS_CLEANUP(rs_blocks_free)
		struct rs_blocks blocks = { .mirror = &no_pages, .memory = &memory };
		struct list list = { .count = 0 };

		for (uint64_t left = random_of(0, 5, 30, CHANGES, CHANGES); left > 0; left--)
			if (random_below(4) != 0)
				add(&blocks, &list, any_range(&list));
			else
				remove_at(&blocks, &list,
					  list.count && random_below(4)
						  ? list.at[random_below(list.count)].start
						  : any_address(&list));
		qsort(list.at, list.count, sizeof *list.at, rs_range_compare);
		assert_true(rs_blocks_seal(&blocks));
		check_sealed(&blocks, &list);
	}
}

/* From 16 GiB to a page, and in either order, so that some tiles outgrow their few cells. */
static void untouched_blocks_cost_little(void **state)
{
	(void)state;
	for (uint64_t size = UINT64_C(1) << 34; size >= RS_PAGE; size /= 4) {
		RS_CLEANUP(rs_blocks_free) struct rs_blocks blocks = { .mirror = &no_pages };
		uint64_t count = size > RS_TILE ? 8 : 2000;
		uint64_t step = size + 2 * RS_WORD;

		for (uint64_t i = 0; i < count; i++) {
			uint64_t start = BASE + (i % 2 ? count - i : i) * step;

			assert_int_equal(
				rs_blocks_add(&blocks, (struct rs_range){ start, start + size }),
				RS_ADDED);
		}
		assert_true(rs_blocks_seal(&blocks));
		for (uint64_t i = 0, start = BASE; i < count; i++, start += step) {
			assert_int_equal(rs_blocks_size(&blocks, start), size);
			assert_int_equal(rs_blocks_find(&blocks, start + random_below(size)),
					 start);
			assert_int_equal(rs_blocks_find(&blocks, start + size), 0);
			assert_int_equal(rs_blocks_rank(&blocks, start), i);
		}
		assert_true(rs_blocks_footprint(&blocks) < count * 400);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(agrees_with_a_list),
					    cmocka_unit_test(untouched_blocks_cost_little) };

	return cmocka_run_group_tests_name("blocks", tests, NULL, NULL);
}
