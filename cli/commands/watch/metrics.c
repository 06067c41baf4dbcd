#include "cli/commands/watch/metrics.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/files/new_file.h"
#include "cli/output/names.h"
#include "cli/show/verdicts.h"

struct page {
	FILE *stream;
	const struct watch_report *report;
	const char *family; /* the last one begun */
};

/* One byte that is not UTF-8, as in a name cut short, would make the collector drop the file. */
static void put_label_value(FILE *stream, const char *text)
{
	json_t *as_utf8 = json_string(text);

	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at == '\n')
			fputs("\\n", stream);
		else if (*at == '"' || *at == '\\')
			fprintf(stream, "\\%c", *at);
		else
			fputc(*at < ' ' || *at == 0x7f || (*at > 0x7f && !as_utf8) ? '?' : *at,
			      stream);
	}
	json_decref(as_utf8);
}

static void begin_family(struct page *page, const char *family, const char *help)
{
	page->family = family;
	fprintf(page->stream, "# HELP rootscan_%s %s\n# TYPE rootscan_%s gauge\n", family, help,
		family);
}

static void put_sample(const struct page *page, const char *state, double value)
{
	fprintf(page->stream, "rootscan_%s{name=\"", page->family);
	put_label_value(page->stream, page->report->name);
	fprintf(page->stream, "\",pid=\"%d\"", page->report->pid);
	if (state)
		fprintf(page->stream, ",state=\"%s\"", state);
	fprintf(page->stream, "} %.16g\n", value);
}

static void put_gauge(struct page *page, const char *family, double value, const char *help)
{
	begin_family(page, family, help);
	put_sample(page, NULL, value);
}

static void put_figures(struct page *page, const struct scan *scan)
{
	const struct rootscan_summary *heap = &scan->summary;

	put_gauge(page, "pause_seconds", (double)heap->pause_us / RS_SECOND,
		  "How long the scan stopped the process.");
	put_gauge(page, "resident_bytes", (double)heap->resident_bytes, "Resident memory.");
	put_gauge(page, "leaked_bytes", (double)heap->leaked_bytes,
		  "Usable size of the blocks leaked directly or indirectly.");
	begin_family(page, "heap_bytes", "Usable size of the heap's blocks, by verdict.");
	for (uint32_t state = 0; state < VERDICT_COUNT; state++)
		put_sample(page, state_name(state), (double)verdict_total(heap, state).bytes);
	begin_family(page, "heap_blocks", "Blocks in the heap, by verdict.");
	for (uint32_t state = 0; state < VERDICT_COUNT; state++)
		put_sample(page, state_name(state), (double)verdict_total(heap, state).blocks);
	put_gauge(page, "recording_failed", scan->recording_error != NULL,
		  "Whether a recording was due and could not be written.");
}

static void put_page(FILE *stream, const struct watch_report *report, const struct scan *scan)
{
	struct page page = { .stream = stream, .report = report };

	put_gauge(&page, "process_running", report->ending != ENDING_PROCESS,
		  "Whether the process is running.");
	put_gauge(&page, "scan_success", scan != NULL, "Whether there are current figures.");
	put_gauge(&page, "scan_complete", scan && scan->summary.complete,
		  "Whether the scan could read and understand everything.");
	put_gauge(&page, "update_timestamp_seconds", (double)rs_calendar_us() / RS_SECOND,
		  "When these metrics were written.");
	if (scan)
		put_figures(&page, scan);
}

enum exit_status metrics_check_destination(const char *path)
{
	struct stat file;

	/* Each scan's metrics replace the last, and a FIFO would hold up the watch. */
	if (strcmp(path, "-") == 0 || (stat(path, &file) == 0 && !S_ISREG(file.st_mode)))
		return fail(EXIT_USAGE, "%s is not a regular file; give --prometheus a file's name",
			    path);
	return EXIT_DONE;
}

enum exit_status metrics_write(const char *path, const struct watch_report *report,
			       const struct scan *scan)
{
	RS_AUTO_FREE char *text = NULL;
	size_t size = 0;
	FILE *stream = must_get(open_memstream(&text, &size));

	put_page(stream, report, scan);
	need_memory(fclose(stream) == 0);
	RS_CLEANUP(new_file_close) struct new_file file = { 0 };
	/* An exporter must read them, and they quote nothing of the process but its name. */
	int reason = new_file_open(&file, path, FILE_PUBLIC);

	if (reason == 0)
		reason = new_file_fill(&file, text, size);
	/* On a full disk, no figures are better than old ones. */
	if (reason != 0 && S_ISREG(file.place.file.st_mode) && !file.is_stream)
		unlink(file.place.path);
	return new_file_outcome(&file, reason);
}
