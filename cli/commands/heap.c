/* rootscan heap */
#include "cli/show/heap.h"
#include "base/util.h"
#include "cli/arguments/command.h"
#include "cli/service/service.h"
#include "cli/show/formats/exports.h"
#include "cli/show/json.h"

enum {
	FEWEST_ASKED = 1000 /* short tables still need many paths */
};

static struct {
	uint64_t top;
	bool no_contents;
} given;

static struct exports exports;

static const struct option_spec option_rows[] = {
	{ "top", KIND_LIMIT, &given.top, "N|all",
	  .help = "the length of each list (default: 5 findings and\n8 rows; in JSON, 1000)" },
	{ "html", KIND_PATH, &exports.names[EXPORT_PAGE], "FILE",
	  .help = "also write a page with a chart and tables" },
	{ "no-contents", KIND_FLAG, &given.no_contents, .help = "quote nothing that memory holds" },
	{ "pprof", KIND_PATH, &exports.names[EXPORT_PPROF], "FILE",
	  .help = "also write a profile for pprof",
	  .details = "Its stacks are the paths of retention." },
	{ "folded", KIND_FLAG, &exports.folded,
	  .help = "write folded stacks for a flame graph, not the\nreport" },
};

static const struct option_group options = OPTION_GROUP("Audit", option_rows);

static struct audit audit;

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

	if (exports.names[EXPORT_PAGE] && audit.summary.leaked_blocks > 0) {
		enum exit_status status = session_answer(client, &leaks);

		if (is_failure(status))
			return status;
	}
	RS_CLEANUP(profile_free) struct profile profile = profile_of_audit(&audit);

	return exports_write(&exports, &profile, &audit);
}

static enum exit_status conclude(struct rootscan_client *client)
{
	enum exit_status status = exports_wanted(&exports) ? write_files(client) : EXIT_DONE;

	if (status != EXIT_DONE || exports.on_stdout)
		return status;
	show_heap(&audit, given.top);
	exports_mention(&exports);
	return EXIT_DONE;
}

/* The files get an answer of their own, since --top may have cut this one short. */
static enum exit_status conclude_json(struct rootscan_client *client)
{
	const struct question full = { ask_in_full, audit_take, &audit, NULL, conclude };

	return exports_wanted(&exports) ? session_answer(client, &full) : EXIT_DONE;
}

static void show_if_json(const struct rootscan_record *record, void *view)
{
	if (settings.json)
		show_json(record, view);
}

static enum exit_status audit_service(void)
{
	const struct question question = { .ask = ask_for_json, .show = show_if_json };

	if (exports_wanted(&exports))
		return fail(EXIT_USAGE,
			    "--html, --pprof and --folded show one process; find its id "
			    "without them, and then give that alone");
	return service_run(&question, (struct service_view){ .is_audit = true, .top = given.top });
}

static enum exit_status run(void)
{
	const struct question full = { ask_in_full, audit_take, &audit, NULL, conclude };
	const struct question json = { ask_for_json, show_json, &audit, NULL, conclude_json };

	if (service_check_options() != EXIT_DONE)
		return EXIT_USAGE;
	if (service_is_wanted())
		return audit_service();
	audit.target = settings.operands.at[0];
	enum exit_status status = exports_open(&exports);

	if (status == EXIT_DONE)
		status = session_run(settings.json ? &json : &full);
	exports_close(&exports);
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
	.option_groups = { &options, &service_options, &capture_options, &daemon_options },
	.reads_heap = true,
	.purpose = ROOTSCAN_FOR_GRAPH,
	.examples = { { "4242", "Why is process 4242 so large?" },
		      { "nginx --children", "And why are nginx and its workers?" },
		      { "4242 --top 30", "Longer tables" },
		      { "4242 --html heap.html", "A page to explore in a browser" },
		      { "4242 --folded | flamegraph.pl >heap.svg", "A flame graph" } },
	.run = run,
};
