/* The area scanners, with each kernel, against a word-by-word reading of their definition. */
#include "tests/unit/unit.h"

#include "libscan/area.h"

enum {
	ROUNDS = 300,
	MOST_WORDS = 3 * RS_SIEVE_WORDS + 50,
	BASE = 0x10000,
	SPREAD = 2048
};

struct visits {
	size_t count;
	size_t stop_at; /* the visit that fails, counting from 1 */
	size_t index[MOST_WORDS];
	uint64_t reference[MOST_WORDS];
};

static int record(void *context, size_t index, uint64_t reference)
{
	struct visits *visits = context;

	visits->index[visits->count] = index;
	visits->reference[visits->count] = reference;
	return ++visits->count == visits->stop_at ? RS_ELIMIT : 1;
}

static bool is_reference(struct rs_tagging tagging, const struct rs_ranges *targets, uint64_t word)
{
	uint64_t tag = word & tagging.mask;

	if (tagging.scheme == RS_SCHEME_TAGGED && tag != tagging.pattern)
		return false;
	if (tagging.scheme == RS_SCHEME_TAGGED_OR_ZERO && tag != tagging.pattern && tag != 0)
		return false;
	for (size_t i = 0; i < targets->count; i++)
		if (rs_range_holds(targets->at[i], word - tag))
			return true;
	return false;
}

static struct rs_tagging random_tagging(enum rs_scheme scheme)
{
	uint64_t mask = scheme == RS_SCHEME_PLAIN ? 0 : random_of(1, 3, 7, UINT64_C(3) << 62);

	return (struct rs_tagging){ scheme, mask,
				    scheme >= RS_SCHEME_TAGGED ? random_word() & mask : 0 };
}

static void add_random_targets(struct rs_ranges *targets)
{
	for (uint64_t left = random_below(8); left > 0; left--) {
		uint64_t start = BASE + random_below(SPREAD);

		assert_true(rs_ranges_add(targets,
					  (struct rs_range){ start, start + random_below(200) }));
	}
	rs_ranges_normalise(targets);
}

/* Returns the number of references. */
static size_t check_scan(struct rs_tagging tagging, const struct rs_ranges *targets,
			 const uint64_t *words, size_t count)
{
	static struct visits visits;
	const struct rs_kernel *kernels;
	struct rs_area_scanner scanner;
	struct rs_error err;

	assert_int_equal(rs_area_scanner_init(&scanner, tagging, targets, &err), RS_OK);
	for (size_t k = rs_kernels(&kernels); k-- > 0;) {
		size_t expected = 0;

		scanner.kernel = &kernels[k];
		visits.count = 0;
		assert_int_equal(rs_area_scan(&scanner, words, count, record, &visits), RS_OK);
		for (size_t i = 0; i < count; i++) {
			if (!is_reference(tagging, targets, words[i]))
				continue;
			assert_int_equal(visits.index[expected], i);
			assert_int_equal(visits.reference[expected++], words[i] & ~tagging.mask);
		}
		assert_int_equal(visits.count, expected);
	}
	return visits.count;
}

static void scans_match_the_definition(void **state)
{
	static uint64_t words[MOST_WORDS];

	(void)state;
	for (enum rs_scheme scheme = RS_SCHEME_PLAIN; scheme <= RS_SCHEME_TAGGED_OR_ZERO;
	     scheme++) {
		size_t found = 0;

		for (size_t round = 0; round < ROUNDS; round++) {
			RS_CLEANUP(rs_ranges_free) struct rs_ranges targets = { 0 };
			size_t count =
				random_of(round % 20, RS_SIEVE_WORDS, random_below(MOST_WORDS));

			add_random_targets(&targets);
			for (size_t i = 0; i < count; i++)
				words[i] = (BASE - 8 + random_below(SPREAD + 256)) |
					   random_of(0, random_word() << 62);
			found += check_scan(random_tagging(scheme), &targets, words, count);
		}
		assert_true(found > ROUNDS);
	}
}

static void each_scheme_takes_its_own_words(void **state)
{
	const struct rs_ranges targets = { &(struct rs_range){ 0x1000, 0x1002 }, 1, 1 };
	const uint64_t words[] = { 0xfff, 0x1000, 0x1001, 0x1005, 0x1007, 0x1008, 0 };
	const struct {
		struct rs_tagging tagging;
		size_t references;
	} cases[] = {
		{ { RS_SCHEME_PLAIN, 0, 0 }, 2 },
		{ { RS_SCHEME_MASKED, 7, 0 }, 4 },
		{ { RS_SCHEME_TAGGED, 7, 5 }, 1 },
		{ { RS_SCHEME_TAGGED_OR_ZERO, 7, 5 }, 2 },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++)
		assert_int_equal(check_scan(cases[i].tagging, &targets, words, RS_COUNT(words)),
				 cases[i].references);
}

static void a_failed_visit_ends_the_scan(void **state)
{
	static const uint64_t zeroes[MOST_WORDS];
	static struct visits visits = { .stop_at = RS_SIEVE_WORDS + 2 };
	const struct rs_ranges targets = { &(struct rs_range){ 0, UINT64_MAX }, 1, 1 };
	struct rs_area_scanner scanner;
	struct rs_error err;

	(void)state;
	assert_int_equal(rs_area_scanner_init(&scanner, (struct rs_tagging){ 0 }, &targets, &err),
			 0);
	assert_int_equal(rs_area_scan(&scanner, zeroes, MOST_WORDS, record, &visits), RS_ELIMIT);
	assert_int_equal(visits.count, visits.stop_at);
}

static void senseless_taggings_are_refused(void **state)
{
	const struct {
		struct rs_tagging tagging;
		const char *words;
	} cases[] = {
		{ { RS_SCHEME_TAGGED_OR_ZERO + 1, 7, 1 }, "scanner 4 is unknown" },
		{ { RS_SCHEME_PLAIN, 7, 0 }, "takes no tag mask" },
		{ { RS_SCHEME_PLAIN, 0, 1 }, "takes no tag mask or pattern" },
		{ { RS_SCHEME_MASKED, 0, 0 }, "needs a tag mask" },
		{ { RS_SCHEME_MASKED, UINT64_MAX, 0 }, "no bits for an address" },
		{ { RS_SCHEME_MASKED, 7, 1 }, "takes no tag pattern" },
		{ { RS_SCHEME_TAGGED, 7, 8 }, "0x8 has bits outside tag mask 0x7" },
	};
	const struct rs_ranges targets = { 0 };
	struct rs_area_scanner scanner;
	struct rs_error err;

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++)
		assert_failure(rs_area_scanner_init(&scanner, cases[i].tagging, &targets, &err),
			       &err, RS_EINVAL, cases[i].words);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scans_match_the_definition),
		cmocka_unit_test(each_scheme_takes_its_own_words),
		cmocka_unit_test(a_failed_visit_ends_the_scan),
		cmocka_unit_test(senseless_taggings_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
