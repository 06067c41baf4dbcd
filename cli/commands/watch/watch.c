/* rootscan watch */
#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/commands/watch/metrics.h"
#include "cli/commands/watch/plan.h"
#include "cli/session/named.h"
#include "cli/session/target.h"

static struct watch_plan given;

static const struct option_spec option_rows[] = {
	{ "every", KIND_DURATION, &given.pace.period_us, "DURATION",
	  .help = "the time from scan to scan (default: 60s)" },
	{ "count", KIND_LIMIT, &given.count, "N|all", .help = "end after so many scans" },
	{ "stagger", KIND_FLAG, &given.pace.stagger,
	  .help = "begin at a random time within that, and spread a\nservice's processes over it" },
	{ "pause-budget", KIND_PERCENT, &given.pace.pause_ppm, "PERCENT",
	  .help = "scan less often if all pauses together would take\nmore of the time, such as "
		  "0.1%" },
	{ "audit", KIND_CHOICE, &given.audit, "auto|always|never",
	  .help = "which scans also find the owners, to say what\ngrows (default: auto)",
	  .details = "See [what an audit costs](../guides/growth.md#what-an-audit-costs)." },
	{ "record-above", KIND_SIZE, &given.recordings.above, "SIZE",
	  .help = "record each scan that finds more resident memory" },
	{ "record-to", KIND_FOLDER, &given.recordings.folder, "DIR",
	  .help = "the folder for those recordings" },
	{ "keep", KIND_LIMIT, &given.recordings.keep, "N|all",
	  .help = "keep only the last of them (default: 3)" },
	{ "prometheus", KIND_PATH, &given.prometheus, "FILE",
	  .help = "write metrics there, for node_exporter" },
	{ "name", KIND_TEXT, &given.name, "TEXT",
	  .help = "what to call the process (default: its own name)" },
	SUPPRESSIONS_OPTION,
};

static const struct option_group options = OPTION_GROUP("Watching", option_rows);

static enum exit_status find_process(pid_t *pid)
{
	const char *operand = settings.operands.at[0];
	enum exit_status status = parse_id(operand, pid) ? EXIT_DONE : process_named(operand, pid);

	if (status == EXIT_DONE && *pid == 0)
		return fail(EXIT_USAGE,
			    "'%s' is not a process id, and no process has that name; `ps -e` lists "
			    "them",
			    operand);
	return status == EXIT_DONE ? target_check_options(&(struct target){ 0 }, 1) : status;
}

static enum exit_status run(void)
{
	enum exit_status status = recordings_check(&given.recordings);
	pid_t pid = 0;

	if (status == EXIT_DONE)
		status = service_check_options();
	if (status == EXIT_DONE && settings.marked && given.name)
		status = fail(EXIT_USAGE,
			      "with --marked, each service names itself; leave out --name");
	if (status == EXIT_DONE && given.prometheus)
		status = metrics_check_destination(given.prometheus);
	if (status == EXIT_DONE)
		status = service_is_wanted() ? service_find_head(&pid) : find_process(&pid);
	if (status == EXIT_DONE)
		status = pace_begin(&given.pace, pid);
	if (status != EXIT_DONE)
		return status;
	return service_is_wanted() ? watch_services(&given, pid) : watch_process(&given, pid);
}

const struct command watch_command = {
	.name = "watch",
	.operands = "PID",
	.summary = "what grows in a process over time, and how fast",
	.description =
		"Scans the process again and again, and prints its resident memory, heap and\n"
		"leaks with their growth per hour. It says which owner path grows, and how fast.\n"
		"It ends with the process, or on Ctrl-C. PID may also be a program's name.\n",
	.option_groups = { &options, &service_options, &capture_options, &daemon_options },
	.reads_heap = true,
	.purpose = ROOTSCAN_FOR_GRAPH_IF_IT_FITS,
	.examples = { { "4242 --every 5min", "Follow process 4242" },
		      { "4242 --record-above 2G --record-to /var/tmp",
			"Keep recordings from when it is large" },
		      { "4242 --prometheus app.prom", "Write metrics for node_exporter" },
		      { "--unit postgresql@15-main", "Follow all processes of a service" } },
	.run = run,
};
