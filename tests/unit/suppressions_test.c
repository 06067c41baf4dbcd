/* The syntax of suppression files, and what their rules match. */
#include "tests/unit/unit.h"

#include <fnmatch.h>
#include <stdio.h>

#include "protocol/stack_names.h"
#include "protocol/suppressions.h"

static const struct rs_leak_facts request = { 48, "text",
					      "", (const uint8_t *)"GET /caf\xc3\xa9 #1",
					      13, .stack = 0 };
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

static const struct rootscan_backtrace *stack_of(void *context, uint32_t id)
{
	static const char *const calls[][3] = {
		{ "__strdup", "", "/lib/libc.so.6" },
		{ "void std::vector<int, std::allocator<int> >::push<int>(int&&)", "",
		  "/bin/shop" },
		{ "shop::Cart<long>::add(char const*) const", "/src/shop/cart.cc",
		  "/lib/libshop.so.1" },
		{ "serve.constprop.0", "main.c", "/bin/shop" },
		{ "main", "main.c", "/bin/shop" },
		{ "_start", "", "/bin/shop" },
	};
	static struct rootscan_caller callers[RS_COUNT(calls)];
	static char names[1024];
	static struct rootscan_backtrace stack = { callers, RS_COUNT(calls), names, sizeof names, 0,
						   0 };
	char *end = names + 1;

	(void)context;
	for (size_t i = 0; i < RS_COUNT(calls); i++) {
		uint32_t *places[] = { &callers[i].function, &callers[i].file, &callers[i].module };

		for (size_t k = 0; k < RS_COUNT(places); k++) {
			*places[k] = (uint32_t)(end - names);
			end = stpcpy(end, calls[i][k]) + 1;
		}
	}
	if (id == 2) /* as if the library were stripped */
		callers[2].function = 0;
	return &stack;
}

static struct rs_leak_facts allocated(uint32_t stack)
{
	return (struct rs_leak_facts){ 48, "zeros", "", .stack = stack, .stack_of = stack_of };
}

static void rules_match_calls_anywhere_in_a_stack(void **state)
{
	static const char *const matching[] = {
		"leak function=serve",
		"leak Function=shop::Cart::add size=48",
		"leak function=\"*add(char const\\*) const\"",
		"leak function=std::vector::push module=libshop.so*",
		"leak file=shop/cart.cc",
		"leak module=/lib/libc.*",
		"leak stack=shop::Cart::add;serve;main",
		"leak stack=*add;*main text=*",
		"leak:Cart<",
		"leak:^serve$ ",
		"leak:libshop.so",
		"leak:src/*.cc",
	};
	static const char *const others[] = { "leak function=serv", "leak function=Serve",
					      "leak file=art.cc",   "leak function=main size=8",
					      "leak stack=serve;*", "leak module=cart.cc",
					      "leak:^erve",         "leak:ser?e" };
	const struct rs_leak_facts known = allocated(1);
	const struct rs_leak_facts unknown = allocated(0);

	(void)state;
	for (size_t i = 0; i < RS_COUNT(matching); i++) {
		assert_true(excuses(matching[i], &known));
		assert_false(excuses(matching[i], &unknown));
	}
	for (size_t i = 0; i < RS_COUNT(others); i++)
		assert_false(excuses(others[i], &known));
	assert_false(excuses("leak function=*\nleak stack=*", &unknown));
}

static void a_written_rule_names_the_programs_own_calls(void **state)
{
	static const char *const lines[] = {
		"leak stack=\"shop::Cart::add;serve;main\"",
		"leak stack=\"libshop.so.1;serve;main\" size=48 shape=\"zeros\"",
	};
	char line[RS_SUPPRESSION_LINE_SIZE];

	(void)state;
	for (uint32_t i = 0; i < RS_COUNT(lines); i++) {
		const struct rs_leak_facts facts = allocated(i + 1);

		rs_suppression_write(&facts, line);
		assert_string_equal(line, lines[i]);
		assert_true(excuses(line, &facts));
	}
}

static void names_lose_what_a_build_changes(void **state)
{
	static const char *const cases[][2] = {
		{ "(anonymous namespace)::load(int) [clone .cold]", "load" },
		{ "std::map<int, int>* make<int (*)(int)>(int)", "make" },
		{ "Name[abi:cxx11]()", "Name" },
		{ "bool operator< <int>(A<int> const&)", "operator<" },
		{ "Box::operator->() const", "Box::operator->" },
		{ "operator new[](unsigned long)", "operator new[]" },
		{ "Box::run() const::{lambda(int)#1}::operator()(int) const",
		  "Box::run::{lambda#1}::operator()" },
		{ "cooperator(int)", "cooperator" },
	};
	char plain[RS_PLAIN_NAME_SIZE];

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		rs_plain_name(cases[i][0], plain);
		assert_string_equal(plain, cases[i][1]);
	}
}

static void mistakes_are_named_with_their_line(void **state)
{
	static const char *const cases[][2] = {
		{ "\r\n\rleak", "line 3: \"leak\" alone" },
		{ "size=48", "begins with \"leak\"" },
		{ "{\n  name\n", "valgrind" },
		{ "leak: size=48", "LeakSanitizer" },
		{ "leak function=a function=b", "stack=" },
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
		const struct rs_leak_facts facts = { 24, "text",    bytes, (const uint8_t *)bytes,
						     3,  .stack = 0 };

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
							     (const uint8_t *)text,
							     strlen(text),
							     .stack = 0 };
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
		cmocka_unit_test(rules_match_calls_anywhere_in_a_stack),
		cmocka_unit_test(a_written_rule_names_the_programs_own_calls),
		cmocka_unit_test(names_lose_what_a_build_changes),
		cmocka_unit_test(mistakes_are_named_with_their_line),
		cmocka_unit_test(a_written_rule_matches_whatever_the_block_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
