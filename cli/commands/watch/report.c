#include "cli/commands/watch/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "cli/arguments/settings.h"
#include "cli/output/jsonl.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/growth/report.h"
#include "cli/show/json.h"
#include "cli/show/text.h"

enum {
	TIME_WIDTH = 21,
	COLUMN_WIDTH = 12,
	SHOWN_CAUSES = 5,
};

static const struct {
	const char *title;
	const char *rate_title;
	const char *rate_key;
} figures[FIGURE_COUNT] = {
	[FIGURE_RESIDENT] = { "RESIDENT", "RESIDENT/H", "resident_bytes_per_hour" },
	[FIGURE_HEAP] = { "HEAP", "HEAP/H", "bytes_per_hour" },
	[FIGURE_LEAKED] = { "LEAKED", "LEAKED/H", "leaked_bytes_per_hour" },
};

static const struct {
	const char *code;
	const char *text;
} endings[] = {
	[ENDING_COUNT] = { "count", "Done" },
	[ENDING_SIGNAL] = { "signal", "Stopped" },
	[ENDING_PROCESS] = { "process-ended", "The process has ended" },
};

void watch_count_scan(struct watch_report *report, struct scan *scan)
{
	report->scans++;
	report->failed_scans += !scan->succeeded;
	report->incomplete_scans += scan->succeeded && !scan->summary.complete;
	report->has_figures = scan->succeeded;
	report->recording_failed = scan->recording_error != NULL;
	report->figures = scan->summary;
	if (scan->comparable)
		trend_add(&report->trend, scan->elapsed_us, &scan->summary);
	if (scan->comparable && scan->census.count) {
		history_add(&report->history, scan->census, scan->audit_us);
		report->audited_at_us = rs_calendar_us();
		scan->census = (struct census){ 0 };
		scan->audited = true;
	} else if (scan->audit_error) {
		history_note_failure(&report->history, scan->elapsed_us);
	}
}

void watch_report_free(struct watch_report *report)
{
	history_free(&report->history);
	members_free(&report->members);
	free(report->announced);
	free(report->name);
}

static void put_json_service(const struct watch_report *report)
{
	if (report->pid == 0)
		jsonl_string("name", report->name);
}

static void put_json_rates(const struct trend *trend)
{
	for (enum figure figure = 0; trend_is_known(trend) && figure < FIGURE_COUNT; figure++)
		jsonl_signed(figures[figure].rate_key, trend_bytes_per_hour(trend, figure));
}

static void show_json_causes(const struct watch_report *report, bool final)
{
	const struct history *history = &report->history;

	for (size_t i = 0; i < rs_min(history->causes.count, SHOWN_CAUSES); i++) {
		show_json_cause(&history->causes, &history->causes.at[i]);
		put_json_service(report);
		jsonl_bool("sure", history_is_sure(history));
		jsonl_bool("final", final);
		jsonl_end();
	}
}

static void show_json_scan(const struct watch_report *report, const struct scan *scan)
{
	if (scan->succeeded) {
		jsonl_begin("sample");
		jsonl_bool("complete", scan->summary.complete);
		show_json_footprint(&scan->summary);
		put_json_rates(&report->trend);
		if (scan->recording)
			jsonl_string("recording", scan->recording);
		if (scan->recording_error)
			jsonl_string("recording_error", scan->recording_error);
		if (scan->audit_error)
			jsonl_string("audit_error", scan->audit_error);
	} else {
		jsonl_begin("failure");
		jsonl_number("at_us", rs_calendar_us());
		jsonl_string("message", last_failure());
	}
	put_json_service(report);
	if (report->pid == 0) {
		jsonl_number("processes", report->sums.checked);
		jsonl_number("unchecked_processes", report->sums.unchecked);
	}
	jsonl_end();
	if (scan->audited)
		show_json_causes(report, false);
}

static void show_titles(const struct watch_report *report)
{
	if (report->pid)
		show_process_name(
			&(struct rootscan_summary){ .pid = report->pid, .name = report->name });
	text_style(STYLE_PLAIN);
	put_string(report->pid ? "memory" : "A service's memory");
	put_string(", and its growth per hour since the first scan\n");
	text_style(STYLE_FAINT);
	printf("%-*s", TIME_WIDTH, "TIME");
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
		printf("%-*s", COLUMN_WIDTH, figures[figure].title);
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
		printf("%-*s", figure + 1 < FIGURE_COUNT ? COLUMN_WIDTH : 0,
		       figures[figure].rate_title);
	text_style(STYLE_PLAIN);
	put_char('\n');
}

static void show_row(const struct watch_report *report, const struct scan *scan)
{
	const struct trend *trend = &report->trend;
	int used = 0;

	printf("%-*s", TIME_WIDTH, as_time(scan->summary.captured_at_us).text);
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
		if (used)
			text_pad((size_t)used, COLUMN_WIDTH);
		used = printf("%s", as_size(figure_bytes(&scan->summary, figure)).text);
	}
	for (enum figure figure = 0; trend_is_known(trend) && figure < FIGURE_COUNT; figure++) {
		int64_t rate = trend_bytes_per_hour(trend, figure);

		text_pad((size_t)used, COLUMN_WIDTH);
		used = printf("%s%s",
			      rate > 0   ? "+"
			      : rate < 0 ? "-"
					 : "",
			      as_size((uint64_t)imaxabs(rate)).text);
	}
	if (report->among_others)
		text_print("  %s", report->name);
	if (!scan->summary.complete)
		text_styled(STYLE_WARNING, "  (incomplete)");
	put_char('\n');
	if (scan->recording)
		text_line("Recorded to %s", scan->recording);
}

/* A watch in a journal never ends, so it says at once when the answer changes. */
static void announce(struct watch_report *report)
{
	const struct causes *causes = &report->history.causes;
	char *title = causes->count ? cause_title(causes->at) : NULL;
	bool is_news = title ? !report->announced || strcmp(title, report->announced) != 0
			     : report->announced != NULL;

	if (is_news && report->among_others)
		text_print("%s: ", report->name);
	if (is_news && title)
		show_cause_line(causes, causes->at);
	else if (is_news)
		text_line("%s no longer grows steadily.", report->announced);
	free(report->announced);
	report->announced = title;
}

static void show_conclusion(const struct history *history)
{
	if (history->count < 2)
		return;
	if (history->causes.count == 0)
		put_string("Nothing grew steadily.\n");
	else
		put_char('\n');
	show_causes(&history->causes, SHOWN_CAUSES);
	if (history->causes.count && !history_is_sure(history))
		printf("This rests on %zu scans; it takes %d to tell growth from noise.\n",
		       history->count, FEWEST_SURE_MOMENTS);
}

void watch_show_scan(struct watch_report *report, const struct scan *scan)
{
	static bool has_titles;

	if (settings.json) {
		show_json_scan(report, scan);
	} else if (scan->succeeded) {
		if (!has_titles)
			show_titles(report);
		has_titles = true;
		show_row(report, scan);
		if (history_is_sure(&report->history))
			announce(report);
	}
	fflush(stdout);
}

void watch_show_end(const struct watch_report *report)
{
	if (!settings.json) {
		if (report->among_others)
			text_print("%s: ", report->name);
		printf("%s after %s", endings[report->ending].text,
		       as_count(report->scans, "scan").text);
		if (report->failed_scans || report->incomplete_scans)
			printf(" (%" PRIu64 " failed, %" PRIu64 " incomplete)",
			       report->failed_scans, report->incomplete_scans);
		put_string(".\n");
		show_conclusion(&report->history);
		return;
	}
	show_json_causes(report, true);
	jsonl_begin("summary");
	jsonl_bool("complete", !report->failed_scans && !report->incomplete_scans);
	if (report->pid)
		jsonl_number("pid", (uint64_t)report->pid);
	jsonl_string("name", report->name);
	jsonl_string("ended_by", endings[report->ending].code);
	jsonl_number("scans", report->scans);
	jsonl_number("failed_scans", report->failed_scans);
	jsonl_number("incomplete_scans", report->incomplete_scans);
	jsonl_number("audits", report->history.audits);
	put_json_rates(&report->trend);
	jsonl_end();
}
