/* rootscan blame */
#include "base/clock.h"
#include "cli/arguments/command.h"
#include "cli/session/session.h"
#include "cli/show/formats/exports.h"
#include "cli/show/json.h"

enum {
	DEFAULT_SECONDS = 10,
	DEFAULT_TOP = 3,
	DEFAULT_DEPTH = 5
};

static struct sites_view view;
static struct exports exports;
static struct sites sites;

static const struct option_spec option_rows[] = {
	{ "for", KIND_DURATION, &settings.sample_us, "DURATION",
	  .help = "how long to watch (default: 10s)",
	  .details = "Ctrl-C ends the watch early, and the report still comes." },
	{ "budget", KIND_PERCENT, &settings.budget_ppm, "PERCENT",
	  .help = "the part of the process's time that watching may\ncost (default: 10%)",
	  .details = "The cost is measured, and kept within this by sampling less." },
	{ "size", KIND_SIZES, &settings.sizes, "SIZE[-SIZE]",
	  .help = "sample only blocks of this size, such as 56 or\n1K-4K",
	  .details =
		  "Give the size that the program asks for, or the usable one that `leaks` and "
		  "`heap` show. Smaller requests that an allocator may round up to it count too." },
	{ "top", KIND_LIMIT, &view.top, "N|all",
	  .help = "show so many places of each kind (default: 3)",
	  .details = "For text only; the other forms have every stack in full." },
	{ "depth", KIND_LIMIT, &view.depth, "N|all",
	  .help = "show so many calls of each stack (default: 5)",
	  .details = "Stacks that differ only in other calls count as one place. For text only." },
	SUPPRESSIONS_OPTION,
	{ "pprof", KIND_PATH, &exports.names[EXPORT_PPROF], "FILE",
	  .help = "also write a profile for pprof",
	  .details = "Its stacks are those of allocation, below their verdict or owner." },
	{ "folded", KIND_FLAG, &exports.folded,
	  .help = "write folded stacks for a flame graph, not the\nreport" },
};

static const struct option_group options = OPTION_GROUP("Sampling", option_rows);

static int ask(struct rootscan_client *client)
{
	const struct rootscan_sites_opts opts = { .size = sizeof opts,
						  .suppressions = session_rules() };

	return rootscan_ask_sites(client, &opts);
}

static void take(const struct rootscan_record *record, void *answer)
{
	sites_take(record, answer);
	if (settings.json)
		show_json(record, NULL);
}

static enum exit_status write_exports(void)
{
	RS_CLEANUP(profile_free) struct profile profile = profile_of_sites(&sites);

	return exports_write(&exports, &profile, NULL);
}

static enum exit_status conclude(struct rootscan_client *client)
{
	enum exit_status status = exports_wanted(&exports) ? write_exports() : EXIT_DONE;

	(void)client;
	if (status != EXIT_DONE || exports.on_stdout)
		return status;
	show_sites(&sites, &view);
	exports_mention(&exports);
	return EXIT_DONE;
}

static enum exit_status check_arguments(void)
{
	struct target target;
	enum exit_status status = target_parse(settings.operands.at[0], &target);

	if (status == EXIT_DONE && target.path)
		return fail(EXIT_USAGE,
			    "blame watches a running process, and %s is a file; give a process id, "
			    "or use `rootscan heap`",
			    target.path);
	if (status == EXIT_DONE && (view.top || view.depth) && (settings.json || exports.folded))
		return fail(EXIT_USAGE,
			    "--%s shortens the text, and --%s has everything; leave one out",
			    view.top ? "top" : "depth", settings.json ? "json" : "folded");
	return status;
}

/* Reports show usable sizes, and a probe sees what is asked for. Allocators add up to 24 bytes to a
 * small request, and up to a quarter to a large one. */
static uint64_t least_request(uint64_t usable)
{
	return usable - rs_min(usable, rs_max(24, usable / 4));
}

static enum exit_status run(void)
{
	const struct question question = { ask, take, &sites, NULL, conclude };
	enum exit_status status = check_arguments();

	if (settings.sample_us == 0)
		settings.sample_us = DEFAULT_SECONDS * RS_SECOND;
	settings.sizes.start = least_request(settings.sizes.start);
	view = (struct sites_view){ .top = view.top ? view.top : DEFAULT_TOP,
				    .depth = view.depth ? view.depth : DEFAULT_DEPTH,
				    .sizes = settings.sizes };
	if (status == EXIT_DONE)
		status = exports_open(&exports);
	if (status == EXIT_DONE)
		status = session_run(&question);
	if (status == EXIT_DONE && sites.summary.leaked_blocks > 0)
		status = EXIT_LEAKS;
	exports_close(&exports);
	sites_free(&sites);
	return status;
}

const struct command blame_command = {
	.name = "blame",
	.operands = "PID",
	.summary = "the lines that allocate what leaks or piles up",
	.description =
		"Samples the allocations of a running process, takes one snapshot, and shows "
		"where\n"
		"the blocks that still exist were allocated, with their verdict and owner. It\n"
		"needs root. The exit status is 1 if the process has leaks, new or old.\n",
	.option_groups = { &options, &capture_options, &daemon_options },
	.reads_heap = true,
	.purpose = ROOTSCAN_FOR_GRAPH,
	.examples = { { "4242", "Which lines make process 4242 grow?" },
		      { "4242 --for 5min --budget 1%", "A slow leak in a busy service" },
		      { "4242 --size 56", "Only the blocks of one finding" },
		      { "4242 --folded | flamegraph.pl >new.svg", "A flame graph" } },
	.run = run,
};
