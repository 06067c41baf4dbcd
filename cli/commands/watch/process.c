/* The watch of one process. */
#include <string.h>

#include "base/clock.h"
#include "cli/commands/watch/metrics.h"
#include "cli/commands/watch/plan.h"
#include "cli/output/output.h"
#include "cli/session/processes.h"
#include "cli/session/session.h"

/* A process cannot be scanned from the start of its exit, and has ended only some time later. */
#define EXIT_TIME_US (2 * RS_SECOND)

/* Its connection, and so its image, ends with it. */
static enum exit_status scan_process(struct watch_plan *plan, struct watch_report *report,
				     struct scan *scan)
{
	const struct target target = { .pid = report->pid };
	RS_CLEANUP(session_close) struct rootscan_client *client = NULL;
	enum exit_status status = session_connect(&target, &client);

	if (status == EXIT_DONE)
		status = session_image(client, &target);
	if (status == EXIT_DONE)
		status = scan_image(client, &plan->recordings, scan, NULL);
	scan->comparable = scan->succeeded && scan->summary.complete;
	if (status == EXIT_DONE &&
	    history_wants_audit(&report->history, &scan->summary, scan->elapsed_us, scan->last))
		scan_audit(client, scan, true);
	return status == EXIT_DONE && scan->summary.leaked_blocks ? EXIT_LEAKS : status;
}

/* Whether a first scan has failed in a way that the next would too. */
static bool is_hopeless(enum exit_status status)
{
	return status == EXIT_USAGE ||
	       (status == EXIT_FAILED && (session_failure() == ROOTSCAN_EDENIED ||
					  session_failure() == ROOTSCAN_EUNSUPPORTED));
}

/* Gives the status of the last scan. The report has no ending if the watch could not begin. */
static enum exit_status keep_scanning(struct watch_plan *plan, struct watch_report *report)
{
	struct pace *pace = &plan->pace;
	enum exit_status status = EXIT_DONE;

	while (!output_failed() && (report->ending = pace_await_turn(pace, 0, 1)) == ENDING_NONE) {
		uint64_t began_us = rs_now_us();
		RS_CLEANUP(scan_free)
		struct scan scan = { .elapsed_us = began_us - pace->start_us,
				     .last = report->scans + 1 == plan->count };
		enum exit_status outcome = scan_process(plan, report, &scan);
		bool exiting = !scan.succeeded && session_failure() == ROOTSCAN_ENOPROCESS;

		/* If the process has ended meanwhile, the figures may be of another with its id. */
		report->ending = pace_wait(pace, exiting ? EXIT_TIME_US : 0);
		if (report->ending != ENDING_NONE)
			break;
		status = outcome;
		pace_charge(pace, scan.succeeded ? scan.summary.pause_us : rs_now_us() - began_us);
		watch_count_scan(report, &scan);
		bool first = report->scans == 1;

		if (first && is_hopeless(status)) {
			metrics_write(plan->prometheus, report, 1);
			break;
		}
		watch_show_scan(report, &scan);
		if (metrics_write(plan->prometheus, report, 1) != EXIT_DONE && first)
			return EXIT_FAILED;
		if (report->scans == plan->count) {
			report->ending = ENDING_COUNT;
			break;
		}
		pace_end_round(pace);
	}
	return status;
}

enum exit_status watch_process(struct watch_plan *plan, pid_t pid)
{
	/* From /proc, since the metrics of a scan that fails need it too. It is empty if hidden. */
	RS_AUTO_FREE char *own_name = process_file(pid, "comm");

	if (*own_name)
		own_name[strlen(own_name) - 1] = '\0';
	RS_CLEANUP(watch_report_free)
	struct watch_report report = { .pid = pid,
				       .name = must_get(strdup(plan->name ? plan->name : own_name)),
				       .history.mode = plan->audit.index };
	enum exit_status status = keep_scanning(plan, &report);

	/* After --count, the figures stay for the timer's next run to replace. */
	if (report.ending == ENDING_SIGNAL || report.ending == ENDING_PROCESS || output_failed()) {
		report.has_figures = false;
		metrics_write(plan->prometheus, &report, 1);
	}
	if (report.ending == ENDING_PROCESS && report.scans == 0)
		return fail(EXIT_FAILED, "process %d ended before its first scan; start it again",
			    pid);
	if (report.ending != ENDING_NONE)
		watch_show_end(&report);
	return report.ending == ENDING_SIGNAL ? EXIT_DONE : status;
}
