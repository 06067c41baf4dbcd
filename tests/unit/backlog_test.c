/* The backlog gives back exactly what it accepted, however puts and takes alternate. */
#include "libheap/graph/backlog.h"
#include "tests/unit/unit.h"

enum {
	ROUNDS = 30,
	BURSTS = 60,
	MOST_TILES = 6,
	MOST_TAKEN = 300
};

#define BASE (64 * RS_TILE)

static const struct rs_mirror no_pages;

/* Of a set of pointers, in any order. */
struct digest {
	uint64_t count;
	uint64_t sum;
};

static void digest(struct digest *digest, struct rs_pointer pointer)
{
	uint64_t mixed = (pointer.word * RS_BACKLOG_TAGS + pointer.tag) * 0x9e3779b97f4a7c15U;

	digest->count++;
	digest->sum += mixed ^ mixed >> 29;
}

static void fill_tiles(struct rs_blocks *blocks, uint64_t tiles)
{
	for (uint64_t at = BASE; at < BASE + tiles * RS_TILE; at += RS_TILE)
		assert_int_equal(rs_blocks_add(blocks, (struct rs_range){ at, at + RS_TILE / 64 }),
				 RS_ADDED);
	assert_true(rs_blocks_seal(blocks));
}

static struct rs_pointer any_pointer(const struct rs_blocks *blocks)
{
	const struct rs_tile *tile = blocks->tiles.at[random_below(blocks->tiles.count)];

	return (struct rs_pointer){
		tile->address + random_of(0, RS_TILE - 1, random_below(RS_TILE)), tile,
		(uint32_t)random_of(0, RS_BACKLOG_TAGS - 1, random_below(RS_BACKLOG_TAGS))
	};
}

static void take(struct rs_backlog *backlog, size_t most, struct digest *taken)
{
	struct rs_pointer pointers[MOST_TAKEN];
	size_t expected = rs_min(most, backlog->count);

	assert_int_equal(rs_backlog_take(backlog, pointers, most), expected);
	for (size_t i = 0; i < expected; i++) {
		assert_ptr_equal(pointers[i].tile,
				 rs_blocks_tile(backlog->blocks, pointers[i].word));
		digest(taken, pointers[i]);
	}
}

static void gives_back_what_it_accepted(void **state)
{
	size_t refusals = 0;

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		RS_CLEANUP(rs_blocks_free) struct rs_blocks blocks = { .mirror = &no_pages };
		RS_CLEANUP(rs_backlog_close) struct rs_backlog backlog = { 0 };
		struct digest accepted = { 0 };
		struct digest taken = { 0 };

		fill_tiles(&blocks, 1 + random_below(MOST_TILES));
		assert_true(rs_backlog_open(&backlog, &blocks, random_of(1, 2, 64)));
		for (int burst = 0; burst < BURSTS; burst++) {
			for (uint64_t left = random_of(1, RS_BACKLOG_CHUNK - 1, random_below(500));
			     left > 0; left--) {
				struct rs_pointer pointer = any_pointer(&blocks);

				if (rs_backlog_put(&backlog, pointer))
					digest(&accepted, pointer);
				else
					refusals++;
			}
			take(&backlog, random_of(0, RS_BACKLOG_CHUNK - 1, random_below(MOST_TAKEN)),
			     &taken);
			assert_int_equal(backlog.count, accepted.count - taken.count);
		}
		while (backlog.count > 0)
			take(&backlog, MOST_TAKEN, &taken);
		assert_int_equal(taken.count, accepted.count);
		assert_int_equal(taken.sum, accepted.sum);
		assert_true(rs_backlog_put(&backlog, any_pointer(&blocks)));
	}
	assert_true(refusals > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(gives_back_what_it_accepted) };

	return cmocka_run_group_tests_name("backlog", tests, NULL, NULL);
}
