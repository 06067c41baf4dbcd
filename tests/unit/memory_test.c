/* An image's memory against a model that knows the content of each byte. */
#include "tests/unit/unit.h"

#include "libimage/memory.h"

enum {
	ROUNDS = 500,
	PROBES = 40,
	BASE = 0x7000,
	CELL = 8,
	CELLS = 24,
	SIZE = CELL * CELLS,
	UNTOUCHED = 0xee
};

struct model {
	struct rs_memory memory;
	enum rs_content content[SIZE];
	bool backed[SIZE];
	_Alignas(CELL) uint8_t bytes[SIZE];
};

static void add_cell(struct model *model, size_t at)
{
	enum rs_content content =
		(enum rs_content)random_of(RS_MISSING, RS_PRESENT, RS_PRESENT, RS_ZERO);
	bool backed = content == RS_PRESENT || (content == RS_ZERO && random_below(2));
	struct rs_extent extent = { { BASE + at, BASE + at + CELL },
				    content,
				    backed ? model->bytes + at : NULL };

	for (size_t i = at; i < at + CELL; i++) {
		model->content[i] = content;
		model->backed[i] = backed;
		model->bytes[i] = content == RS_ZERO ? 0 : (uint8_t)random_word();
	}
	if (content != RS_MISSING)
		assert_true(rs_memory_add(&model->memory, extent));
}

static void check_read(const struct model *model, size_t at, size_t length)
{
	uint8_t copy[SIZE + 1];
	size_t captured = 0;
	uint64_t word;

	while (captured < length && model->content[at + captured] != RS_MISSING)
		captured++;
	memset(copy, UNTOUCHED, sizeof copy);
	assert_int_equal(rs_memory_read(&model->memory, BASE + at, copy, length), captured);
	assert_memory_equal(copy, model->bytes + at, captured);
	assert_int_equal(copy[captured], UNTOUCHED);
	if (length >= sizeof word)
		assert_int_equal(rs_memory_word(&model->memory, BASE + at, &word),
				 captured >= sizeof word);
	assert_ptr_equal(rs_memory_view(&model->memory, BASE + at, length),
			 memchr(model->backed + at, false, length) ? NULL : model->bytes + at);
}

static void check_runs(const struct model *model, size_t at, size_t length)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges missing = { 0 };
	struct rs_range rest = { BASE + at, BASE + at + length };
	size_t end = at + length;

	assert_true(rs_memory_list_missing(&model->memory, rest, &missing));
	for (struct rs_extent run; rs_memory_next(&model->memory, &rest, &run);) {
		assert_int_equal(run.range.start, BASE + at);
		assert_in_range(run.range.end, BASE + at + 1, BASE + end);
		assert_ptr_equal(run.bytes, model->backed[at] ? model->bytes + at : NULL);
		for (; BASE + at < run.range.end; at++) {
			assert_int_equal(run.content, model->content[at]);
			assert_int_equal(rs_ranges_hold(&missing, BASE + at),
					 run.content == RS_MISSING);
		}
	}
	assert_int_equal(at, end);
}

static void memory_matches_the_model(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct model model = { 0 };
		/* Coprime to CELLS, so each cell comes once: ascending, scattered or descending. */
		size_t stride = random_of(1, 5, 7, CELLS - 1);

		for (size_t i = 0; i < CELLS; i++)
			add_cell(&model, i * stride % CELLS * CELL);
		for (int probe = 0; probe < PROBES; probe++) {
			size_t at = random_below(SIZE);
			size_t length = 1 + random_below(rs_min(SIZE - at, random_of(20, SIZE)));

			check_read(&model, at, length);
			check_runs(&model, at, length);
		}
		rs_array_free(&model.memory);
	}
}

static void only_neighbouring_copies_make_one_view(void **state)
{
	static const uint64_t words[] = { 1, 2, 3, 4 };
	const size_t copies[] = { 0, 1, 3 };
	struct rs_memory memory = { 0 };
	uint64_t copy[3];

	(void)state;
	for (size_t i = 0; i < RS_COUNT(copies); i++)
		assert_true(rs_memory_add(
			&memory, (struct rs_extent){ { 8 * i, 8 * i + 8 },
						     RS_PRESENT,
						     (const uint8_t *)&words[copies[i]] }));
	assert_int_equal(memory.count, 2);
	assert_ptr_equal(rs_memory_view(&memory, 0, 16), words);
	assert_null(rs_memory_view(&memory, 0, 17));
	assert_int_equal(rs_memory_read(&memory, 0, copy, sizeof copy), sizeof copy);
	assert_int_equal(copy[2], 4);
	rs_array_free(&memory);
}

static void addresses_do_not_wrap(void **state)
{
	static const uint8_t bytes[8];
	struct rs_extent extents[] = { { { 0, 8 }, RS_PRESENT, bytes },
				       { { UINT64_MAX - 7, UINT64_MAX }, RS_PRESENT, bytes } };
	const struct rs_memory memory = { .at = extents, .count = 2 };
	uint8_t copy[16];

	(void)state;
	assert_int_equal(rs_memory_read(&memory, UINT64_MAX - 7, copy, sizeof copy), 7);
	assert_null(rs_memory_view(&memory, UINT64_MAX - 7, 16));
	assert_null(rs_memory_view(&memory, 4, UINT64_MAX));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_matches_the_model),
		cmocka_unit_test(only_neighbouring_copies_make_one_view),
		cmocka_unit_test(addresses_do_not_wrap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
