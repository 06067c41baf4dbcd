#include "cli/commands/replay/result.h"

#include <stdarg.h>

#include "cli/arguments/settings.h"
#include "cli/output/jsonl.h"
#include "cli/output/output.h"
#include "cli/output/text.h"

enum {
	VERDICT_WIDTH = 14
};

static const struct {
	const char *key;
	const char *words;
} verdicts[REPLAY_VERDICTS] = {
	[REPLAY_SAME] = { "same", "same" },
	[REPLAY_STORED] = { "stored", "stored" },
	[REPLAY_DUPLICATE] = { "duplicate", "duplicate" },
	[REPLAY_NEW] = { "new", "new" },
	[REPLAY_MISSING] = { "missing", "missing data" },
	[REPLAY_DIFFERENT] = { "different", "different" },
	[REPLAY_FAILED] = { "failed", "failed" },
};

void replay_judge(struct replay_result *result, enum replay_verdict verdict, const char *format,
		  ...)
{
	va_list arguments;

	if (verdict <= result->verdict)
		return;
	result->verdict = verdict;
	va_start(arguments, format);
	vsnprintf(result->detail, sizeof result->detail, format, arguments);
	va_end(arguments);
}

static void show_json_result(const struct replay_result *result, size_t number, const char *name)
{
	jsonl_begin("replay");
	jsonl_number("number", number);
	jsonl_string("file", name);
	jsonl_string("result", verdicts[result->verdict].key);
	if (*result->hash)
		jsonl_string("content_hash", result->hash);
	if (*result->detail)
		jsonl_string("detail", result->detail);
	jsonl_end();
}

void replay_show(const struct replay_result *result, size_t number, const char *name)
{
	if (settings.json) {
		show_json_result(result, number, name);
		return;
	}
	printf("%4zu  %-*s  ", number, HASH_DIGITS, result->hash);
	text_pad(text_styled(result->verdict >= REPLAY_NEW ? STYLE_WARNING : STYLE_PLAIN,
			     verdicts[result->verdict].words),
		 VERDICT_WIDTH);
	text_line("%s", name);
	if (*result->detail)
		text_line("      %s", result->detail);
}

static void show_totals(const size_t counts[REPLAY_VERDICTS], size_t total)
{
	const char *separator = ": ";

	put_string(as_count(total, "recording").text);
	for (size_t i = REPLAY_SAME; i < REPLAY_VERDICTS; i++) {
		if (counts[i] == 0)
			continue;
		printf("%s%zu %s", separator, counts[i], verdicts[i].words);
		separator = ", ";
	}
	put_string(".\n");
}

enum exit_status replay_conclude(const size_t counts[REPLAY_VERDICTS])
{
	bool complete = counts[REPLAY_NEW] + counts[REPLAY_MISSING] + counts[REPLAY_FAILED] == 0;
	size_t total = 0;

	for (size_t i = REPLAY_SAME; i < REPLAY_VERDICTS; i++)
		total += counts[i];
	if (settings.json) {
		jsonl_begin("summary");
		jsonl_bool("complete", complete);
		jsonl_number("recordings", total);
		for (size_t i = REPLAY_SAME; i < REPLAY_VERDICTS; i++)
			jsonl_number(verdicts[i].key, counts[i]);
		jsonl_end();
	} else {
		show_totals(counts, total);
	}
	if (counts[REPLAY_FAILED])
		return fail(EXIT_FAILED,
			    "%zu of the recordings could not be replayed; the report says why",
			    counts[REPLAY_FAILED]);
	if (counts[REPLAY_DIFFERENT])
		return EXIT_DIFFERENT;
	return complete ? EXIT_DONE : EXIT_INCOMPLETE;
}
