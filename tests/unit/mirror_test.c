/* The mirror against the outline that it was made from. */
#include "arch/arch.h"
#include "libimage/mirror.h"
#include "tests/unit/unit.h"

enum {
	ROUNDS = 20,
	EXTENTS = 12,
	PROBES = 500
};

static void make_outline(struct rs_memory *outline)
{
	uint64_t at = random_of(RS_PAGE, (UINT64_C(1) << RS_LEAF_SHIFT) - RS_TILE,
				UINT64_C(0x7f0000000000));

	for (int i = 0; i < EXTENTS; i++) {
		uint64_t start = random_of(at, at + RS_PAGE, rs_tile_end(at) - RS_PAGE,
					   rs_tile_end(at) + RS_TILE);

		at = random_of(start + RS_PAGE, start + 9 * RS_PAGE, rs_tile_end(start),
			       rs_tile_end(start) + RS_PAGE, start + 2 * RS_TILE);
		assert_true(rs_memory_add(
			outline, (struct rs_extent){ { start, at },
						     random_below(4) ? RS_PRESENT : RS_ZERO,
						     NULL }));
	}
}

/* Each page gets the complement of its address in its last word. */
static void stamp(const struct rs_memory *placed)
{
	for (const struct rs_extent *run = placed->at; run < rs_array_end(placed); run++)
		for (uint64_t at = run->range.start;
		     run->content == RS_PRESENT && at < run->range.end; at += RS_PAGE)
			memcpy((uint8_t *)run->bytes + (at - run->range.start) + RS_PAGE - RS_WORD,
			       &(uint64_t){ ~at }, RS_WORD);
}

static void check_page(const struct rs_mirror *mirror, const struct rs_memory *outline,
		       const struct rs_memory *placed, uint64_t page)
{
	uint64_t last = page + RS_PAGE - RS_WORD;
	enum rs_content content = RS_MISSING;
	bool tile_has_page = false;
	uint64_t word = 0;

	for (const struct rs_extent *run = outline->at; run < rs_array_end(outline); run++) {
		if (rs_range_holds(run->range, page))
			content = run->content;
		tile_has_page |= run->content == RS_PRESENT &&
				 run->range.start < rs_tile_end(page) &&
				 run->range.end > rs_align_down(page, RS_TILE);
	}
	assert_int_equal(rs_memory_word(placed, last, &word), content != RS_MISSING);
	assert_int_equal(word, content == RS_PRESENT ? ~page : 0);
	assert_int_equal(rs_mirror_word(mirror, last + random_below(RS_WORD)), word);
	assert_int_equal(rs_mirror_word(mirror, page), 0);
	assert_int_equal(rs_mirror_at(mirror, page) != NULL, tile_has_page);
}

static void agrees_with_its_outline(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		RS_CLEANUP(rs_mirror_free) struct rs_mirror mirror = { 0 };
		struct rs_memory outline = { 0 };
		struct rs_memory placed = { 0 };

		make_outline(&outline);
		assert_true(rs_mirror_place(&mirror, &outline, &placed));
		stamp(&placed);
		for (int i = 0; i < PROBES; i++) {
			struct rs_range range = outline.at[random_below(outline.count)].range;
			uint64_t address =
				random_of(range.start - 1, range.start, range.end - 1, range.end,
					  range.start + random_below(rs_range_size(range)),
					  random_word() >> 1);

			check_page(&mirror, &outline, &placed, rs_align_down(address, RS_PAGE));
		}
		assert_int_equal(rs_mirror_word(&mirror, UINT64_MAX), 0);
		rs_array_free(&outline);
		rs_array_free(&placed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(agrees_with_its_outline) };

	return cmocka_run_group_tests_name("mirror", tests, NULL, NULL);
}
