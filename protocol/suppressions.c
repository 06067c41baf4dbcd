#include "protocol/suppressions.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/cursor.h"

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
	char **glob = strcasecmp(key, "shape") == 0  ? &rule->globs[RS_GLOB_SHAPE]
		      : strcasecmp(key, "type") == 0 ? &rule->globs[RS_GLOB_TYPE]
		      : strcasecmp(key, "text") == 0 ? &rule->globs[RS_GLOB_TEXT]
						     : NULL;

	if (!size && !glob)
		return REFUSE(parser, "\"%.40s\" is no condition; use size, shape, type or text",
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

static int parse_rule(struct parser *parser, struct rs_suppressions *rules)
{
	struct rs_cursor whole = parser->line;
	char word[RS_SUPPRESSION_LINE_SIZE] = "";
	bool has_size = false;

	if (whole.left >= sizeof word)
		return REFUSE(parser, "a rule may have at most %zu bytes; shorten it with *",
			      sizeof word - 1);
	if (take_word(parser, word) < 0)
		return parser->err->code;
	if (word[0] == '{' || strncasecmp(word, "leak:", strlen("leak:")) == 0)
		return REFUSE(parser,
			      "%s name the stack of an allocation, which a running process does "
			      "not keep; generate rules with --write-suppressions",
			      word[0] == '{' ? "valgrind's rules" : "LeakSanitizer's rules");
	if (strcasecmp(word, "leak") != 0)
		return REFUSE(parser, "a rule begins with \"leak\", not \"%.40s\", " EXAMPLE, word);
	if (at_end(parser))
		return REFUSE(parser,
			      "\"%s\" alone would hide every leak; add a condition, " EXAMPLE,
			      word);
	if (!rs_array_push(rules, (struct rs_suppression){ .most_size = UINT64_MAX }))
		return rs_fail_memory(parser->err);

	struct rs_suppression *rule = &rules->at[rules->count - 1];

	for (whole.left = 0; !at_end(parser); whole.left = (size_t)(parser->line.at - whole.at))
		if (parse_condition(parser, rule, &has_size) < 0)
			return parser->err->code;
	rule->line = strndup((const char *)whole.at, whole.left);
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

static bool matches(const struct rs_suppression *rule, uint64_t size,
		    const char *const texts[RS_GLOBS])
{
	bool all = size >= rule->least_size && size <= rule->most_size;

	for (enum rs_glob glob = 0; all && glob < RS_GLOBS; glob++)
		all = !rule->globs[glob] || fnmatch(rule->globs[glob], texts[glob],
						    glob == RS_GLOB_SHAPE ? FNM_CASEFOLD : 0) == 0;
	return all;
}

static bool any_matches(struct rs_suppressions *rules, const struct rs_rule_index *index,
			uint64_t size, const char *const texts[RS_GLOBS])
{
	bool matched = false;

	for (size_t drawer = 0; drawer < index->count; drawer++)
		for (uint32_t number = rs_rule_index_find(index, drawer, size, texts); number != 0;
		     number = rules->at[number - 1].older) {
			struct rs_suppression *rule = &rules->at[number - 1];

			if (!(matched && rule->used) && matches(rule, size, texts))
				matched = rule->used = true;
		}
	return matched;
}

/* A rule such as type=*Cache* must be tried on everything, but once for all blocks of a kind. */
static bool kind_matches(struct rs_suppressions *rules, uint64_t size,
			 const char *const texts[RS_GLOBS])
{
	size_t shape_size = strlen(texts[RS_GLOB_SHAPE]) + 1;
	size_t type_size = strlen(texts[RS_GLOB_TYPE]);
	size_t key_size = sizeof size + shape_size + type_size;
	char key[2 * RS_SUPPRESSION_LINE_SIZE];

	if (rules->of_kinds.count == 0 || key_size > sizeof key)
		return any_matches(rules, &rules->of_kinds, size, texts);
	memcpy(mempcpy(mempcpy(key, &size, sizeof size), texts[RS_GLOB_SHAPE], shape_size),
	       texts[RS_GLOB_TYPE], type_size);
	const bool *known = rs_map_find(&rules->kinds, key, key_size);

	if (known)
		return *known;
	bool matched = any_matches(rules, &rules->of_kinds, size, texts);

	/* Without memory, it is only worked out again. */
	rs_map_add(&rules->kinds, key, key_size, &matched, sizeof matched);
	return matched;
}

bool rs_suppressions_match(struct rs_suppressions *rules, const struct rs_leak_facts *facts)
{
	char text[65];
	const char *const texts[RS_GLOBS] = {
		[RS_GLOB_TEXT] = text, [RS_GLOB_TYPE] = facts->type, [RS_GLOB_SHAPE] = facts->shape
	};

	if (rules->count == 0)
		return false;
	leading_text(facts, text, sizeof text);
	bool by_text = any_matches(rules, &rules->of_texts, facts->size, texts);

	return kind_matches(rules, facts->size, texts) || by_text;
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
	char text[17];
	char *out =
		line + snprintf(line, RS_SUPPRESSION_LINE_SIZE, "leak size=%" PRIu64, facts->size);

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
		free(rules->at[i].line);
	}
	rs_rule_index_free(&rules->of_kinds);
	rs_rule_index_free(&rules->of_texts);
	rs_map_free(&rules->kinds);
	rs_array_free(rules);
}
