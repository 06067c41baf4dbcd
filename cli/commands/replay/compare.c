#include "cli/commands/replay/compare.h"

#include <jansson.h>
#include <string.h>

#include "base/util.h"

struct lines {
	FILE *file;
	size_t number; /* of the last one read */
	bool broken;
	bool complete; /* a summary has said so */
};

/* Records of any other type are a later release's. */
static const char *const compared_types[] = { "question", "error", "summary", "note",  "thread",
					      "stack",    "frame", "root",    "group", "block" };
/* The first depends on the processor, and the second is for people. */
static const char *const ignored_fields[] = { "kernel", "message" };

static bool is_among(const char *word, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(word, words[i]) == 0)
			return true;
	return false;
}

static const char *string_of(const json_t *record, const char *key)
{
	const char *text = json_string_value(json_object_get(record, key));

	return text ? text : "";
}

/* NULL at the end, and at a line that is no record. */
static json_t *next_record(struct lines *lines)
{
	RS_AUTO_FREE char *line = NULL;
	size_t room = 0;

	while (!lines->broken && getline(&line, &room, lines->file) >= 0) {
		lines->number++;
		if (!line[strspn(line, " \t\r\n")])
			continue;
		json_t *record = json_loads(line, 0, NULL);
		const char *type = string_of(record, "type");

		if (is_among(type, compared_types, RS_COUNT(compared_types)))
			return record;
		lines->broken = !*type;
		json_decref(record);
	}
	return NULL;
}

static bool find_question(struct lines *lines, const char *question)
{
	rewind(lines->file);
	for (;;) {
		json_auto_t *record = next_record(lines);

		if (!record || (strcmp(string_of(record, "type"), "question") == 0 &&
				strcmp(string_of(record, "name"), question) == 0))
			return record != NULL;
	}
}

static bool ends_answer(const json_t *record)
{
	return !record ||
	       is_among(string_of(record, "type"), (const char *const[]){ "summary", "error" }, 2);
}

static void describe(const char *key, const json_t *old, const json_t *new, char *text, size_t size)
{
	RS_AUTO_FREE char *was = json_dumps(old, JSON_ENCODE_ANY | JSON_COMPACT);
	RS_AUTO_FREE char *is = json_dumps(new, JSON_ENCODE_ANY | JSON_COMPACT);

	snprintf(text, size, "%.40s was %.150s, and is %.150s", key, was ? was : "absent",
		 is ? is : "absent");
}

/* Only the fields of `old` count: a later release adds others. */
/* NOLINTNEXTLINE(misc-no-recursion): only as deep as our own records nest */
static bool find_difference(json_t *old, const json_t *new, char *text, size_t size)
{
	const char *key;
	json_t *was;

	json_object_foreach(old, key, was)
	{
		const json_t *is = json_object_get(new, key);

		if (is_among(key, ignored_fields, RS_COUNT(ignored_fields)) || json_equal(was, is))
			continue;
		if (!json_is_object(was) || !json_is_object(is))
			describe(key, was, is, text, size);
		else if (!find_difference(was, is, text, size))
			continue;
		return true;
	}
	return false;
}

/* Reads the stored answer to its end. Gives the line of the first difference, or 0. */
static size_t compare_answers(struct lines *stored, struct lines *now, char *text, size_t size)
{
	size_t line = 0;

	for (bool ended = false; !ended;) {
		json_auto_t *old = next_record(stored);
		json_auto_t *new = line == 0 ? next_record(now) : NULL;

		if (line == 0 && old && find_difference(old, new, text, size))
			line = stored->number;
		stored->broken |= !old;
		stored->complete = json_is_true(json_object_get(old, "complete"));
		ended = ends_answer(old);
	}
	return line;
}

bool replay_compare(FILE *stored, FILE *now, const char *question, const char *lack,
		    struct replay_result *result)
{
	struct lines old = { .file = stored };
	struct lines new = { .file = now };
	char difference[384];
	bool found = find_question(&old, question) && find_question(&new, question);
	size_t line = found ? compare_answers(&old, &new, difference, sizeof difference) : 0;

	if (old.broken)
		replay_judge(result, REPLAY_FAILED,
			     "the stored results are broken at line %zu; store them again with "
			     "--update",
			     old.number);
	else if (line != 0 && *lack && old.complete)
		replay_judge(result, REPLAY_MISSING, "%s: %s", question, lack);
	else if (line != 0)
		replay_judge(result, REPLAY_DIFFERENT, "%s, line %zu of the results: %s", question,
			     line, difference);
	return found;
}
