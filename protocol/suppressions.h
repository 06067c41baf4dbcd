/* Suppression files (docs/guides/leaks.md): the library checks them, and the analyser applies them.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/util.h"
#include "protocol/rootscan.h"
#include "protocol/suppression_index.h"

enum {
	RS_SUPPRESSION_LINE_SIZE = 1024
};

/* What a rule can say about a block. */
struct rs_leak_facts {
	uint64_t size;
	const char *shape;
	const char *type;
	const uint8_t *contents; /* its first bytes, at most 64 */
	size_t contents_size;
	uint32_t stack; /* the id of its allocation's; 0 if that is unknown */
	/* Gives that stack, or NULL. It is slow, and asked only if a rule needs it. */
	const struct rootscan_backtrace *(*stack_of)(void *context, uint32_t id);
	void *context;
};

/* What a rule can ask of some call in the stack. */
enum rs_call_glob {
	RS_CALL_FUNCTION,
	RS_CALL_FILE,
	RS_CALL_MODULE,
	RS_CALL_ANY, /* of those, as a rule of LeakSanitizer does */
	RS_CALL_GLOBS
};

struct rs_suppression {
	uint64_t least_size;
	uint64_t most_size;
	char *globs[RS_GLOBS]; /* for fnmatch; NULL matches anything */
	char *call_globs[RS_CALL_GLOBS];
	bool needs_stack;
	char *line;     /* as it was written */
	uint32_t older; /* in its place in the index; rules are numbered from 1 */
	bool used;
};

struct rs_suppressions {
	RS_ARRAY_OF(struct rs_suppression);
	struct rs_rule_index of_kinds; /* the rules that say nothing of text */
	struct rs_rule_index of_texts;
	struct rs_map kinds; /* by size, stack, shape and type: whether one of the former matches */
};

/* Appends the rules in `text`. Free them after a failure too. */
int rs_suppressions_parse(struct rs_suppressions *rules, const char *text, struct rs_error *err);

/* Whether a rule matches, which is then marked as used. */
bool rs_suppressions_match(struct rs_suppressions *rules, const struct rs_leak_facts *facts);

/* Writes a rule that matches these facts. `contents` is what all blocks of the group begin with. */
void rs_suppression_write(const struct rs_leak_facts *facts, char line[RS_SUPPRESSION_LINE_SIZE]);

void rs_suppressions_free(struct rs_suppressions *rules);
