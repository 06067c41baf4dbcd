/* rootscan watch */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/commands/watch/metrics.h"
#include "cli/commands/watch/report.h"
#include "cli/output/output.h"
#include "cli/session/session.h"

#define DEFAULT_PERIOD_US (60 * RS_SECOND)
/* A process cannot be scanned from the start of its exit, and has ended only some time later. */
#define EXIT_TIME_US (2 * RS_SECOND)

static struct {
	uint64_t every_us;
	uint64_t count;
	struct recordings recordings;
	const char *prometheus;
	const char *name;
	struct choice audit; /* enum audit_mode */
} given;

static const struct option_spec option_rows[] = {
	{ "every", KIND_DURATION, &given.every_us, "DURATION",
	  .help = "the time from scan to scan (default: 60s)" },
	{ "count", KIND_LIMIT, &given.count, "N|all", .help = "end after so many scans" },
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

struct watch {
	/* Both stay open until the program ends. */
	int process; /* a pidfd, which a later process with the same id does not fool */
	int signals;
	char own_name[64];
	struct watch_report report;
};

/* From /proc, since the metrics of a scan that fails need it too. It stays empty if hidden. */
static void read_name(struct watch *watch)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/comm", watch->report.pid);
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, watch->own_name, sizeof watch->own_name);

	if (length > 0)
		watch->own_name[length - 1] = '\0';
	watch->report.name = given.name ? given.name : watch->own_name;
}

static enum exit_status open_process(struct watch *watch, const char *target)
{
	pid_t *pid = &watch->report.pid;

	if (!parse_id(target, pid))
		return fail(EXIT_USAGE,
			    "'%s' is not a process id; give the number of a running process",
			    target);
	watch->process = (int)syscall(SYS_pidfd_open, *pid, 0);
	if (watch->process >= 0)
		return EXIT_DONE;
	if (errno == ESRCH)
		return fail(EXIT_FAILED, "there is no process %d; check the id with `ps`", *pid);
	return fail(EXIT_FAILED, "cannot watch %d: %s; give the id of a process, not of a thread",
		    *pid, strerror(errno));
}

static enum exit_status catch_signals(struct watch *watch)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	watch->signals = signalfd(-1, &signals, SFD_CLOEXEC);
	if (watch->signals < 0)
		return fail(EXIT_FAILED,
			    "cannot wait for signals: %s; raise the limit on open files",
			    strerror(errno));
	session_abandon_on(watch->signals);
	return EXIT_DONE;
}

/* Returns early with what ends the watch. With a time in the past, it only looks. */
static enum ending wait_until(const struct watch *watch, uint64_t until_us)
{
	struct pollfd events[] = { { .fd = watch->process, .events = POLLIN },
				   { .fd = watch->signals, .events = POLLIN } };

	do {
		struct timespec left = rs_timespec(until_us - rs_min(until_us, rs_now_us()));

		if (ppoll(events, RS_COUNT(events), &left, NULL) > 0)
			return events[0].revents ? ENDING_PROCESS : ENDING_SIGNAL;
	} while (rs_now_us() < until_us);
	return ENDING_NONE;
}

static enum exit_status publish(const struct watch *watch, const struct scan *scan)
{
	return given.prometheus ? metrics_write(given.prometheus, &watch->report, scan) : EXIT_DONE;
}

static void count_scan(struct watch_report *report, const struct scan *scan)
{
	report->scans++;
	if (!scan->succeeded)
		report->failed_scans++;
	else if (!scan->summary.complete)
		report->incomplete_scans++;
	else
		trend_add(&report->trend, scan->elapsed_us, &scan->summary);
	if (scan->census.count)
		history_add(&report->history, scan->census, scan->audit_us);
	else if (scan->audit_error)
		history_note_failure(&report->history, scan->elapsed_us);
}

/* Whether a first scan has failed in a way that the next would too. */
static bool is_hopeless(enum exit_status status)
{
	return status == EXIT_USAGE ||
	       (status == EXIT_FAILED && (session_failure() == ROOTSCAN_EDENIED ||
					  session_failure() == ROOTSCAN_EUNSUPPORTED));
}

/* Gives the status of the last scan. The report has no ending if the watch could not begin. */
static enum exit_status keep_scanning(struct watch *watch)
{
	const uint64_t period_us = given.every_us ? given.every_us : DEFAULT_PERIOD_US;
	const uint64_t start_us = rs_now_us();
	struct watch_report *report = &watch->report;
	enum exit_status status = EXIT_DONE;
	uint64_t due_us = start_us;

	while (!output_failed() && (report->ending = wait_until(watch, due_us)) == ENDING_NONE) {
		RS_CLEANUP(copies_free) struct copies copies = { 0 };
		struct scan scan = { .elapsed_us = rs_now_us() - start_us,
				     .last = report->scans + 1 == given.count,
				     .copies = &copies };
		enum exit_status outcome =
			scan_process(report->pid, &given.recordings, &report->history, &scan);
		bool exiting = !scan.succeeded && session_failure() == ROOTSCAN_ENOPROCESS;

		/* If the process has ended meanwhile, the figures may be of another with its id. */
		report->ending = wait_until(watch, exiting ? rs_now_us() + EXIT_TIME_US : 0);
		if (report->ending != ENDING_NONE) {
			census_free(&scan.census);
			break;
		}
		status = outcome;
		count_scan(report, &scan);
		bool first = report->scans == 1;

		if (first && is_hopeless(status)) {
			publish(watch, NULL);
			break;
		}
		watch_show_scan(report, &scan);
		if (publish(watch, scan.succeeded ? &scan : NULL) != EXIT_DONE && first)
			return EXIT_FAILED;
		if (report->scans == given.count) {
			report->ending = ENDING_COUNT;
			break;
		}
		/* Scans that a slow one has overrun are left out, not made up for. */
		due_us = start_us + ((rs_now_us() - start_us) / period_us + 1) * period_us;
	}
	return status;
}

static void watch_free(struct watch *watch)
{
	history_free(&watch->report.history);
	free(watch->report.announced);
}

static enum exit_status run(void)
{
	RS_CLEANUP(watch_free) struct watch watch = { .report.history.mode = given.audit.index };
	enum exit_status status = recordings_check(&given.recordings);

	if (status == EXIT_DONE)
		status = target_check_options(&(struct target){ 0 }, 1);
	if (status == EXIT_DONE && given.prometheus)
		status = metrics_check_destination(given.prometheus);
	if (status == EXIT_DONE)
		status = open_process(&watch, settings.operands.at[0]);
	if (status == EXIT_DONE)
		status = catch_signals(&watch);
	if (status != EXIT_DONE)
		return status;
	read_name(&watch);
	status = keep_scanning(&watch);
	enum ending ending = watch.report.ending;

	/* After --count, the figures stay for the timer's next run to replace. */
	if (ending == ENDING_SIGNAL || ending == ENDING_PROCESS || output_failed())
		publish(&watch, NULL);
	if (ending == ENDING_PROCESS && watch.report.scans == 0)
		return fail(EXIT_FAILED, "process %d ended before its first scan; start it again",
			    watch.report.pid);
	if (ending != ENDING_NONE)
		watch_show_end(&watch.report);
	return ending == ENDING_SIGNAL ? EXIT_DONE : status;
}

const struct command watch_command = {
	.name = "watch",
	.operands = "PID",
	.summary = "what grows in a process over time, and how fast",
	.description =
		"Scans the process again and again, and prints its resident memory, heap and\n"
		"leaks with their growth per hour. It says which owner path grows, and how fast.\n"
		"It ends with the process, or on Ctrl-C.\n",
	.option_groups = { &options, &capture_options, &daemon_options },
	.reads_heap = true,
	.purpose = ROOTSCAN_FOR_GRAPH_IF_IT_FITS,
	.examples = { { "4242 --every 5min", "Follow process 4242" },
		      { "4242 --record-above 2G --record-to /var/tmp",
			"Keep recordings from when it is large" },
		      { "4242 --prometheus app.prom", "Write metrics for node_exporter" } },
	.run = run,
};
