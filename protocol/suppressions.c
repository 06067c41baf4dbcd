#include "protocol/suppressions.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/cursor.h"
#include "protocol/stack_names.h"

#define EXAMPLE "as in: leak size=48 shape=\"pp....\""

struct parser {
	struct rs_cursor line;
	size_t number;
	struct rs_error *err;
};

#define REFUSE(parser, format, ...) \
	rs_fail((parser)->err, RS_EINVAL, "line %zu: " format, (parser)->number, __VA_ARGS__)

static bool at_end(struct parser *parser)
{
	while (parser->line.left > 0 && isspace(*parser->line.at))
		rs_cursor_skip(&parser->line, 1);
	return parser->line.left == 0 || *parser->line.at == '#';
}

/* What a word processor or a shell's habits leave. Taken literally, it would never match. */
static int check_bare_word(struct parser *parser, const char *word)
{
	if (strstr(word, "\xc2\xa0"))
		return REFUSE(parser, "\"%.40s\" has a no-break space; type a plain one", word);
	if (strspn(word, "'") > 0 || strncmp(word, "\xe2\x80", 2) == 0)
		return REFUSE(parser, "%.40s is not in plain double quotes; use them, " EXAMPLE,
			      word);
	return RS_OK;
}

/* A word, or anything in double quotes. Backslashes are left for fnmatch, and also guard a quote.
 */
static int take_word(struct parser *parser, char word[RS_SUPPRESSION_LINE_SIZE])
{
	struct rs_cursor *line = &parser->line;
	size_t length = 0;

	at_end(parser);
	bool quoted = rs_cursor_literal(line, "\"");

	while (line->left > 0 &&
	       (quoted ? *line->at != '"' : !isspace(*line->at) && *line->at != '=')) {
		size_t step = *line->at == '\\' && line->left > 1 ? 2 : 1;

		rs_cursor_copy(line, word + length, step);
		length += step;
	}
	word[length] = '\0';
	if (quoted && !rs_cursor_literal(line, "\""))
		return REFUSE(parser, "the quote before %.40s is not closed; add one", word);
	return quoted ? RS_OK : check_bare_word(parser, word);
}

static int parse_size(struct parser *parser, const char *value, struct rs_suppression *rule)
{
	struct rs_cursor in = rs_cursor_over(value, strlen(value));
	bool good = rs_cursor_number(&in, 10, &rule->least_size);

	rule->most_size = rule->least_size;
	if (rs_cursor_literal(&in, "-"))
		good = good && rs_cursor_number(&in, 10, &rule->most_size);
	if (!good || in.left > 0 || rule->least_size > rule->most_size)
		return REFUSE(parser,
			      "\"%.40s\" is no size; give bytes, as in size=48 or size=32-64",
			      value);
	return RS_OK;
}

static char **glob_named(struct rs_suppression *rule, const char *key)
{
	const struct {
		const char *key;
		char **glob;
	} rows[] = { { "shape", &rule->globs[RS_GLOB_SHAPE] },
		     { "type", &rule->globs[RS_GLOB_TYPE] },
		     { "text", &rule->globs[RS_GLOB_TEXT] },
		     { "stack", &rule->globs[RS_GLOB_STACK] },
		     { "function", &rule->call_globs[RS_CALL_FUNCTION] },
		     { "file", &rule->call_globs[RS_CALL_FILE] },
		     { "module", &rule->call_globs[RS_CALL_MODULE] } };

	for (size_t i = 0; i < RS_COUNT(rows); i++)
		if (strcasecmp(key, rows[i].key) == 0)
			return rows[i].glob;
	return NULL;
}

static int parse_condition(struct parser *parser, struct rs_suppression *rule, bool *has_size)
{
	char key[RS_SUPPRESSION_LINE_SIZE] = "";
	char value[RS_SUPPRESSION_LINE_SIZE] = "";

	if (take_word(parser, key) < 0)
		return parser->err->code;
	if (!key[0])
		return REFUSE(parser, "%s",
			      "an = has no condition before it; put a value with = in quotes");
	bool size = strcasecmp(key, "size") == 0;
	char **glob = glob_named(rule, key);

	if (!size && !glob)
		return REFUSE(parser,
			      "\"%.40s\" is no condition; use function, file, module, stack, size, "
			      "shape, type or text",
			      key);
	if (glob == &rule->call_globs[RS_CALL_FUNCTION] && *glob)
		return REFUSE(parser,
			      "%s is given twice; write one rule for each, or ask for both as in "
			      "stack=\"*inner;*outer*\"",
			      key);
	if (size ? *has_size : *glob != NULL)
		return REFUSE(parser, "%s is given twice; write one rule for each", key);
	if (at_end(parser) || !rs_cursor_literal(&parser->line, "=") || at_end(parser))
		return REFUSE(parser, "%s has no value; give one, " EXAMPLE, key);
	if (take_word(parser, value) < 0)
		return parser->err->code;
	if (size) {
		*has_size = true;
		return parse_size(parser, value, rule);
	}
	*glob = strdup(value);
	return *glob ? RS_OK : rs_fail_memory(parser->err);
}

/* The rest of the line is a part of a name, in which only *, ^ and $ are special. */
static int parse_sanitizer_rule(struct parser *parser, struct rs_suppression *rule)
{
	struct rs_cursor *line = &parser->line;
	char glob[2 * RS_SUPPRESSION_LINE_SIZE] = "";
	char *out = glob;

	while (line->left > 0 && isspace(line->at[line->left - 1]))
		line->left--;
	if (line->left == 0 || isspace(*line->at))
		return REFUSE(parser, "%s",
			      "LeakSanitizer's \"leak:\" needs a name right after the colon; give "
			      "one, or leave the colon out, " EXAMPLE);
	if (!rs_cursor_literal(line, "^"))
		*out++ = '*';
	for (char next; rs_cursor_copy(line, &next, 1);) {
		if (strchr("\\?[", next))
			*out++ = '\\';
		*out++ = next;
	}
	if (out > glob && out[-1] == '$')
		out[-1] = '\0';
	else
		*out = '*';
	if (check_bare_word(parser, glob) < 0)
		return parser->err->code;
	rule->call_globs[RS_CALL_ANY] = strdup(glob);
	return rule->call_globs[RS_CALL_ANY] ? RS_OK : rs_fail_memory(parser->err);
}

/* `*end` gets the end of the last condition. */
static int parse_own_rule(struct parser *parser, struct rs_suppression *rule, const uint8_t **end)
{
	char word[RS_SUPPRESSION_LINE_SIZE] = "";
	bool has_size = false;

	if (take_word(parser, word) < 0)
		return parser->err->code;
	if (word[0] == '{')
		return REFUSE(parser, "%s",
			      "valgrind's rules are not read; for one with fun:NAME write `leak "
			      "function=NAME`, or generate rules with --at-exit --stacks "
			      "--write-suppressions");
	if (strcasecmp(word, "leak") != 0)
		return REFUSE(parser, "a rule begins with \"leak\", not \"%.40s\", " EXAMPLE, word);
	if (at_end(parser))
		return REFUSE(parser,
			      "\"%s\" alone would hide every leak; add a condition, " EXAMPLE,
			      word);
	for (; !at_end(parser); *end = parser->line.at)
		if (parse_condition(parser, rule, &has_size) < 0)
			return parser->err->code;
	return RS_OK;
}

static int parse_rule(struct parser *parser, struct rs_suppressions *rules)
{
	const uint8_t *start = parser->line.at;
	const uint8_t *end = start + parser->line.left;

	if (parser->line.left >= RS_SUPPRESSION_LINE_SIZE)
		return REFUSE(parser, "a rule may have at most %d bytes; shorten it with *",
			      RS_SUPPRESSION_LINE_SIZE - 1);
	if (!rs_array_push(rules, (struct rs_suppression){ .most_size = UINT64_MAX }))
		return rs_fail_memory(parser->err);

	struct rs_suppression *rule = &rules->at[rules->count - 1];

	if ((rs_cursor_literal(&parser->line, "leak:") ? parse_sanitizer_rule(parser, rule)
						       : parse_own_rule(parser, rule, &end)) < 0)
		return parser->err->code;
	rule->needs_stack = rule->globs[RS_GLOB_STACK] != NULL;
	for (enum rs_call_glob glob = 0; glob < RS_CALL_GLOBS; glob++)
		rule->needs_stack |= rule->call_globs[glob] != NULL;
	rule->line = strndup((const char *)start, (size_t)(end - start));
	return rule->line && rs_rule_index_add(
				     rule->globs[RS_GLOB_TEXT] ? &rules->of_texts
							       : &rules->of_kinds,
				     rule->least_size == rule->most_size ? rule->least_size : 0,
				     rule->globs, (uint32_t)rules->count, &rule->older)
		       ? RS_OK
		       : rs_fail_memory(parser->err);
}

int rs_suppressions_parse(struct rs_suppressions *rules, const char *text, struct rs_error *err)
{
	struct rs_cursor in =
		rs_cursor_over(text, strnlen(text, ROOTSCAN_MAX_SUPPRESSIONS_SIZE + 1));
	struct parser parser = { .err = err };

	if (in.left > ROOTSCAN_MAX_SUPPRESSIONS_SIZE)
		return rs_fail(err, RS_ELIMIT,
			       "suppressions may have at most %d KiB; join rules with ranges and *",
			       ROOTSCAN_MAX_SUPPRESSIONS_SIZE / 1024);
	rs_map_free(&rules->kinds);
	while (in.left > 0) {
		size_t length = strcspn((const char *)in.at, "\r\n");

		rs_cursor_take(&in, length, &parser.line);
		if (!rs_cursor_literal(&in, "\r\n"))
			rs_cursor_skip(&in, 1);
		parser.number++;
		/* A byte order mark, on any line since files are joined. */
		rs_cursor_literal(&parser.line, "\xef\xbb\xbf");
		if (!at_end(&parser) && parse_rule(&parser, rules) < 0)
			return err->code;
	}
	return RS_OK;
}

/* The characters, other than controls, that the contents begin with. */
static void leading_text(const struct rs_leak_facts *facts, char *text, size_t size)
{
	size_t length = 0;

	for (; length < rs_min(facts->contents_size, size - 1) && facts->contents[length] >= ' ' &&
	       facts->contents[length] != 0x7f;
	     length++)
		text[length] = (char)facts->contents[length];
	text[length] = '\0';
}

/* A block that rules are tried on. */
struct trial {
	const struct rs_leak_facts *facts;
	const char *texts[RS_GLOBS];
	const struct rootscan_backtrace *stack; /* and `chain`: once a rule has asked */
	char *chain;
};

static bool know_stack(struct trial *trial)
{
	const struct rs_leak_facts *facts = trial->facts;

	if (!trial->stack && facts->stack != 0) {
		trial->stack = facts->stack_of(facts->context, facts->stack);
		if (trial->stack)
			rs_stack_chain(trial->stack, SIZE_MAX, trial->chain);
	}
	return trial->stack != NULL;
}

static bool function_matches(const char *glob, const char *function)
{
	char plain[RS_PLAIN_NAME_SIZE];

	rs_plain_name(function, plain);
	return *function && (fnmatch(glob, function, 0) == 0 || fnmatch(glob, plain, 0) == 0);
}

/* Its leading folders may be left out. */
static bool path_matches(const char *glob, const char *path)
{
	for (const char *rest = path; *rest; rest++)
		if ((rest == path || rest[-1] == '/') && fnmatch(glob, rest, 0) == 0)
			return true;
	return false;
}

static bool some_call_matches(const struct rootscan_backtrace *stack, enum rs_call_glob kind,
			      const char *glob)
{
	bool any = kind == RS_CALL_ANY;

	for (size_t i = 0; i < stack->caller_count; i++) {
		const struct rootscan_caller *call = &stack->callers[i];

		if (((any || kind == RS_CALL_FUNCTION) &&
		     function_matches(glob, stack->names + call->function)) ||
		    ((any || kind == RS_CALL_FILE) &&
		     path_matches(glob, stack->names + call->file)) ||
		    ((any || kind == RS_CALL_MODULE) &&
		     path_matches(glob, stack->names + call->module)))
			return true;
	}
	return false;
}

static bool matches(const struct rs_suppression *rule, struct trial *trial)
{
	uint64_t size = trial->facts->size;
	bool all = size >= rule->least_size && size <= rule->most_size &&
		   (!rule->needs_stack || know_stack(trial));

	for (enum rs_glob glob = 0; all && glob < RS_GLOBS; glob++)
		all = !rule->globs[glob] || fnmatch(rule->globs[glob], trial->texts[glob],
						    glob == RS_GLOB_SHAPE ? FNM_CASEFOLD : 0) == 0;
	for (enum rs_call_glob glob = 0; all && glob < RS_CALL_GLOBS; glob++)
		all = !rule->call_globs[glob] ||
		      some_call_matches(trial->stack, glob, rule->call_globs[glob]);
	return all;
}

static bool any_matches(struct rs_suppressions *rules, const struct rs_rule_index *index,
			struct trial *trial)
{
	bool matched = false;

	for (size_t drawer = 0; drawer < index->count; drawer++) {
		if (index->at[drawer].glob == RS_GLOB_STACK && !know_stack(trial))
			continue;
		for (uint32_t number =
			     rs_rule_index_find(index, drawer, trial->facts->size, trial->texts);
		     number != 0; number = rules->at[number - 1].older) {
			struct rs_suppression *rule = &rules->at[number - 1];

			if (!(matched && rule->used) && matches(rule, trial))
				matched = rule->used = true;
		}
	}
	return matched;
}

/* A rule such as type=*Cache* must be tried on everything, but once for all blocks of a kind. */
static bool kind_matches(struct rs_suppressions *rules, struct trial *trial)
{
	const struct rs_leak_facts *facts = trial->facts;
	const uint64_t numbers[] = { facts->size, facts->stack };
	size_t shape_size = strlen(facts->shape) + 1;
	size_t type_size = strlen(facts->type);
	size_t key_size = sizeof numbers + shape_size + type_size;
	char key[2 * RS_SUPPRESSION_LINE_SIZE];

	if (rules->of_kinds.count == 0 || key_size > sizeof key)
		return any_matches(rules, &rules->of_kinds, trial);
	memcpy(mempcpy(mempcpy(key, numbers, sizeof numbers), facts->shape, shape_size),
	       facts->type, type_size);
	const bool *known = rs_map_find(&rules->kinds, key, key_size);

	if (known)
		return *known;
	bool matched = any_matches(rules, &rules->of_kinds, trial);

	/* Without memory, it is only worked out again. */
	rs_map_add(&rules->kinds, key, key_size, &matched, sizeof matched);
	return matched;
}

bool rs_suppressions_match(struct rs_suppressions *rules, const struct rs_leak_facts *facts)
{
	char text[65];
	char chain[RS_CHAIN_SIZE];
	struct trial trial = { .facts = facts,
			       .texts = { [RS_GLOB_TEXT] = text,
					  [RS_GLOB_STACK] = chain,
					  [RS_GLOB_TYPE] = facts->type,
					  [RS_GLOB_SHAPE] = facts->shape },
			       .chain = chain };

	if (rules->count == 0)
		return false;
	leading_text(facts, text, sizeof text);
	bool by_text = any_matches(rules, &rules->of_texts, &trial);

	return kind_matches(rules, &trial) || by_text;
}

static bool is_printable(char character)
{
	return character >= ' ' && character <= '~';
}

static char *write_glob(char *out, const char *key, const char *text, bool prefix)
{
	enum {
		LONGEST = 200
	};
	size_t i = 0;

	out = stpcpy(stpcpy(out, key), "=\"");
	for (; i < LONGEST && is_printable(text[i]); i++) {
		if (strchr("\"\\*?[", text[i]))
			*out++ = '\\';
		*out++ = text[i];
	}
	return stpcpy(out, prefix || text[i] ? "*\"" : "\"");
}

void rs_suppression_write(const struct rs_leak_facts *facts, char line[RS_SUPPRESSION_LINE_SIZE])
{
	enum {
		WRITTEN_CALLS = 6
	};
	const struct rootscan_backtrace *stack =
		facts->stack ? facts->stack_of(facts->context, facts->stack) : NULL;
	char chain[RS_CHAIN_SIZE];
	char text[17];
	char *out = stpcpy(line, "leak");

	if (stack) {
		bool named = rs_stack_chain(stack, WRITTEN_CALLS, chain);

		out = write_glob(out, " stack", chain, *chain && strchr(chain, '\0')[-1] == ';');
		/* Sizes and contents change more often than who allocates. */
		if (named)
			return;
	}
	out += snprintf(out, sizeof " size=18446744073709551615", " size=%" PRIu64, facts->size);
	out = write_glob(out, " shape", facts->shape, false);
	/* A guess may not be made in the next run. */
	if (facts->type[0] && strchr(facts->type, '\0')[-1] != '?')
		out = write_glob(out, " type", facts->type, false);
	leading_text(facts, text, sizeof text);
	if (is_printable(text[0]) && strcmp(facts->shape, "text") == 0)
		write_glob(out, " text", text, true);
}

void rs_suppressions_free(struct rs_suppressions *rules)
{
	for (size_t i = 0; i < rules->count; i++) {
		for (enum rs_glob glob = 0; glob < RS_GLOBS; glob++)
			free(rules->at[i].globs[glob]);
		for (enum rs_call_glob glob = 0; glob < RS_CALL_GLOBS; glob++)
			free(rules->at[i].call_globs[glob]);
		free(rules->at[i].line);
	}
	rs_rule_index_free(&rules->of_kinds);
	rs_rule_index_free(&rules->of_texts);
	rs_map_free(&rules->kinds);
	rs_array_free(rules);
}
