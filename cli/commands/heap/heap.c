/* rootscan heap */
#include "cli/show/heap.h"
#include "base/util.h"
#include "cli/arguments/command.h"
#include "cli/commands/heap/files.h"
#include "cli/output/text.h"
#include "cli/session/session.h"
#include "cli/show/formats/formats.h"
#include "cli/show/json.h"

enum {
	FEWEST_ASKED = 1000 /* short tables still need many paths */
};

static struct {
	uint64_t top;
	const char *html;
	bool no_contents;
	const char *pprof;
	bool folded;
} given;

static const struct option_spec option_rows[] = {
	{ "top", KIND_LIMIT, &given.top, "N|all",
	  .help = "the length of each list (default: 5 findings and\n8 rows; in JSON, 1000)" },
	{ "html", KIND_PATH, &given.html, "FILE",
	  .help = "also write a page with a chart and tables" },
	{ "no-contents", KIND_FLAG, &given.no_contents, .help = "quote nothing that memory holds" },
	{ "pprof", KIND_PATH, &given.pprof, "FILE", .help = "also write a profile for pprof",
	  .details = "Its stacks are the paths of retention." },
	{ "folded", KIND_FLAG, &given.folded,
	  .help = "write folded stacks for a flame graph, not the\nreport" },
};

static const struct option_group options = OPTION_GROUP("Audit", option_rows);

static struct audit audit;
static struct heap_files files;

static uint64_t contents_flag(void)
{
	return given.no_contents ? ROOTSCAN_ASK_NO_CONTENTS : 0;
}

static int ask_heap(struct rootscan_client *client, uint64_t limit)
{
	const struct rootscan_heap_opts opts = { .size = sizeof opts,
						 .flags = ROOTSCAN_ASK_PATHS | contents_flag(),
						 .limit = limit };

	return rootscan_ask_heap(client, &opts);
}

static int ask_in_full(struct rootscan_client *client)
{
	return ask_heap(client, rs_max(given.top, FEWEST_ASKED));
}

static int ask_for_json(struct rootscan_client *client)
{
	return ask_heap(client, given.top);
}

static int ask_leaks(struct rootscan_client *client)
{
	const struct rootscan_leaks_opts opts = {
		.size = sizeof opts,
		.flags = contents_flag(),
	};

	return rootscan_ask_leaks(client, &opts);
}

/* The notes and totals are those of the first answer. */
static void take_groups(const struct rootscan_record *record, void *view)
{
	if (record->type == ROOTSCAN_RECORD_GROUP)
		audit_take(record, view);
}

static enum exit_status write_files(struct rootscan_client *client)
{
	const struct question leaks = { .ask = ask_leaks, .show = take_groups, .view = &audit };

	if (given.html && audit.summary.leaked_blocks > 0) {
		enum exit_status status = session_answer(client, &leaks);

		if (is_failure(status))
			return status;
	}
	return heap_files_write(&files, &audit);
}

static enum exit_status conclude(struct rootscan_client *client)
{
	enum exit_status status = write_files(client);

	if (status != EXIT_DONE || settings.json)
		return status;
	if (given.folded)
		write_folded(stdout, &audit);
	if (given.folded || files.take_stdout) {
		for (size_t i = 0; i < audit.notes.count; i++)
			session_warn_of(&audit.notes.at[i]);
		return EXIT_DONE;
	}
	show_heap(&audit, given.top);
	for (size_t i = 0; i < files.count; i++)
		text_line("Wrote %s.", files.at[i].file.name);
	return EXIT_DONE;
}

/* The files get an answer of their own, since --top may have cut this one short. */
static enum exit_status conclude_json(struct rootscan_client *client)
{
	const struct question full = { ask_in_full, audit_take, &audit, NULL, conclude };

	return files.count > 0 ? session_answer(client, &full) : EXIT_DONE;
}

static enum exit_status run(void)
{
	const struct question full = { ask_in_full, audit_take, &audit, NULL, conclude };
	const struct question json = { ask_for_json, show_json, &audit, NULL, conclude_json };

	if (settings.json && given.folded)
		return fail(EXIT_USAGE,
			    "--json and --folded both write to standard output; leave one out");
	audit.target = settings.operands.at[0];
	if (given.folded)
		make_private_if_empty(STDOUT_FILENO);
	enum exit_status status = heap_files_open(&files, given.html, given.pprof,
						  settings.json  ? "--json"
						  : given.folded ? "--folded"
								 : NULL);

	if (status == EXIT_DONE)
		status = session_run(settings.json ? &json : &full);
	heap_files_close(&files);
	return status;
}

const struct command heap_command = {
	.name = "heap",
	.operands = "TARGET",
	.summary = "the causes of its memory, and what to change",
	.description =
		"Ranks the causes of resident memory, each with its evidence and what to do. Then\n"
		"come the variables, types and blocks that keep the most of the heap "
		"alive.\n" TARGET_HELP,
	.option_groups = { &options, &capture_options, &daemon_options },
	.reads_heap = true,
	.purpose = ROOTSCAN_FOR_GRAPH,
	.examples = { { "4242", "Why is process 4242 so large?" },
		      { "4242 --top 30", "Longer tables" },
		      { "4242 --html heap.html", "A page to explore in a browser" },
		      { "4242 --folded | flamegraph.pl >heap.svg", "A flame graph" } },
	.run = run,
};
