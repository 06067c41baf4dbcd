/* The syntax of suppression files, and what their rules match. */
#include "tests/unit/unit.h"

#include <fnmatch.h>
#include <stdio.h>

#include "protocol/suppressions.h"

static const struct rs_leak_facts request = { 48, "text", "",
					      (const uint8_t *)"GET /caf\xc3\xa9 #1", 13 };
static struct rs_error err;

static bool excuses(const char *text, const struct rs_leak_facts *facts)
{
	RS_CLEANUP(rs_suppressions_free) struct rs_suppressions rules = { 0 };

	assert_int_equal(rs_suppressions_parse(&rules, text, &err), RS_OK);
	return rs_suppressions_match(&rules, facts);
}

static void rules_match_however_they_are_typed(void **state)
{
	static const char *const texts[] = {
		"leak size=48",
		"leak size=32-48 shape=text\n",
		"\xef\xbb\xbf# known\r\n\r\n  LEAK\tSize = 48  Shape=\"TEXT\" # why\r\n",
		"leak size=8\rleak text=GET*\r",
		"leak text=\"*caf\xc3\xa9 #?\"",
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(texts); i++)
		assert_true(excuses(texts[i], &request));
}

static void every_condition_must_hold(void **state)
{
	static const char *const texts[] = { "",
					     "# leak size=48",
					     "leak size=49-64",
					     "leak size=48 shape=p*",
					     "leak size=48 type=?*",
					     "leak text=GET",
					     "leak text=get*" };

	(void)state;
	for (size_t i = 0; i < RS_COUNT(texts); i++)
		assert_false(excuses(texts[i], &request));
}

static void mistakes_are_named_with_their_line(void **state)
{
	static const char *const cases[][2] = {
		{ "\r\n\rleak", "line 3: \"leak\" alone" },
		{ "size=48", "begins with \"leak\"" },
		{ "{\n  name\n", "valgrind" },
		{ "leak:malloc", "LeakSanitizer" },
		{ "leak bytes=48", "no condition" },
		{ "leak size=1,024", "no size" },
		{ "leak size=64-32", "no size" },
		{ "leak size=99999999999999999999", "no size" },
		{ "leak size=1 size=2", "twice" },
		{ "leak shape=", "no value" },
		{ "leak text=\"GET\\\"", "not closed" },
		{ "leak text=key=*", "in quotes" },
		{ "leak text='GET*'", "double quotes" },
		{ "leak shape=\xe2\x80\x9ctext\xe2\x80\x9d", "double quotes" },
		{ "leak shape=text\xc2\xa0", "no-break space" },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		RS_CLEANUP(rs_suppressions_free) struct rs_suppressions rules = { 0 };

		assert_failure(rs_suppressions_parse(&rules, cases[i][0], &err), &err, RS_EINVAL,
			       cases[i][1]);
	}
}

static void a_written_rule_matches_whatever_the_block_holds(void **state)
{
	char line[RS_SUPPRESSION_LINE_SIZE];

	(void)state;
	for (unsigned pair = 0; pair <= UINT16_MAX; pair++) {
		const char bytes[] = { (char)pair, (char)(pair >> 8), ']', '\0' };
		const struct rs_leak_facts facts = { 24, "text", bytes, (const uint8_t *)bytes, 3 };

		rs_suppression_write(&facts, line);
		assert_true(excuses(line, &facts));
	}
}

static const char *one_of(const char *const *words, size_t count)
{
	return words[random_below(count)];
}

static bool holds(const char *glob, const char *text, int flags)
{
	return !glob || fnmatch(glob, text, flags) == 0;
}

static void add_random_rule(struct rs_suppressions *rules)
{
	static const char *const sizes[] = { "0", "8", "16", "8-16", "0-99" };
	static const char *const globs[] = { "",   "*",  "a",    "ab",   "AB",    "a*", "ab*", "*b",
					     "a?", "?*", "a\\*", "\\a*", "a[b*]", "a[", "aab*" };
	static const char *const keys[] = { "shape", "type", "text" };
	char line[128];
	char *end = line + sprintf(line, "leak size=%s", one_of(sizes, RS_COUNT(sizes)));

	for (size_t i = 0; i < RS_COUNT(keys); i++)
		if (random_below(2))
			end += sprintf(end, " %s=\"%s\"", keys[i], one_of(globs, RS_COUNT(globs)));
	assert_int_equal(rs_suppressions_parse(rules, line, &err), RS_OK);
}

static void the_index_misses_no_rule(void **state)
{
	enum {
		RULES = 8
	};
	static const char *const words[] = { "", "a", "A", "ab", "Ab", "a*", "a[", "aab", "b" };

	(void)state;
	for (int round = 0; round < 2000; round++) {
		RS_CLEANUP(rs_suppressions_free) struct rs_suppressions rules = { 0 };
		bool used[RULES] = { false };

		while (rules.count < RULES)
			add_random_rule(&rules);
		for (int block = 0; block < 30; block++) {
			const char *text = one_of(words, RS_COUNT(words));
			const struct rs_leak_facts facts = { random_of(0, 8, 16),
							     one_of(words, RS_COUNT(words)),
							     one_of(words, RS_COUNT(words)),
							     (const uint8_t *)text, strlen(text) };
			bool matched = rs_suppressions_match(&rules, &facts);
			bool expected = false;

			for (size_t i = 0; i < RULES; i++) {
				const struct rs_suppression *rule = &rules.at[i];

				if (facts.size >= rule->least_size &&
				    facts.size <= rule->most_size &&
				    holds(rule->globs[RS_GLOB_SHAPE], facts.shape, FNM_CASEFOLD) &&
				    holds(rule->globs[RS_GLOB_TYPE], facts.type, 0) &&
				    holds(rule->globs[RS_GLOB_TEXT], text, 0))
					expected = used[i] = true;
				assert_int_equal(rule->used, used[i]);
			}
			assert_int_equal(matched, expected);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_match_however_they_are_typed),
		cmocka_unit_test(the_index_misses_no_rule),
		cmocka_unit_test(every_condition_must_hold),
		cmocka_unit_test(mistakes_are_named_with_their_line),
		cmocka_unit_test(a_written_rule_matches_whatever_the_block_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
