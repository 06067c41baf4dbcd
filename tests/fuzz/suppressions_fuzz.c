/* The input is a suppression file. It is also a block's contents, type and caller, and the rule
 * that is written for that block must parse, and match it. */
#include <string.h>

#include "protocol/suppressions.h"
#include "tests/fuzz/fuzz.h"

enum {
	MOST_CONTENTS = 64
};

static const struct rootscan_backtrace *stack_of(void *text, uint32_t id)
{
	static const struct rootscan_caller callers[2] = { { .function = 0 }, { .function = 0 } };
	static struct rootscan_backtrace stack;

	stack = (struct rootscan_backtrace){ callers, id, text, strlen(text) + 1, 0, 0 };
	return &stack;
}

static struct rs_leak_facts facts_of(const char *text, size_t size, const char *shape)
{
	return (struct rs_leak_facts){ .size = size + 24,
				       .shape = shape,
				       .type = size < MOST_CONTENTS ? text : "",
				       .contents = (const uint8_t *)text,
				       .contents_size = rs_min(size, MOST_CONTENTS),
				       .stack = (uint32_t)(size % 3),
				       .stack_of = stack_of,
				       .context = (void *)text };
}

void fuzz_prepare(void)
{
	static const char *const texts[] = { "", "session 42", "a\"b\\c*[d]?", "Node<int>" };
	char line[RS_SUPPRESSION_LINE_SIZE];

	for (size_t i = 0; i < RS_COUNT(texts); i++) {
		struct rs_leak_facts facts = facts_of(texts[i], strlen(texts[i]), "text");

		rs_suppression_write(&facts, line);
		fuzz_add_seed(line, strlen(line));
	}
}

static bool matches(const char *file, const struct rs_leak_facts *facts)
{
	RS_CLEANUP(rs_suppressions_free) struct rs_suppressions rules = { 0 };
	struct rs_error err;

	return rs_suppressions_parse(&rules, file, &err) >= 0 &&
	       rs_suppressions_match(&rules, facts);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	RS_AUTO_FREE char *text = fuzz_string(data, size);
	struct rs_leak_facts facts = facts_of(text, size, size % 2 ? "text" : "p.m");
	char line[RS_SUPPRESSION_LINE_SIZE];

	matches(text, &facts);
	rs_suppression_write(&facts, line);
	require(matches(line, &facts));
}
