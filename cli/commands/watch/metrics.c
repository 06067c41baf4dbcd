#include "cli/commands/watch/metrics.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/files/new_file.h"
#include "cli/output/names.h"
#include "cli/show/growth/report.h"
#include "cli/show/verdicts.h"
#include "protocol/records.h"

/* These bound the series of one process or service. */
enum {
	MOST_FINDINGS = 10,
	MOST_CAUSES = 5,
	LONGEST_LABEL = 160
};

struct page {
	FILE *stream;
	const struct watch_report *report;
	const char *family;
};

/* One byte that is not UTF-8, as in a name cut short, would make the collector drop the file. */
static char *label_value(const char *whole, size_t longest)
{
	size_t length = strnlen(whole, longest);

	while (length > 0 && ((unsigned char)whole[length] & 0xc0) == 0x80)
		length--;
	char *text = formatted("%.*s%s", (int)length, whole, whole[length] ? "..." : "");
	json_t *as_utf8 = json_string(text);

	for (unsigned char *at = (unsigned char *)text; *at; at++)
		if ((*at < ' ' && *at != '\n') || *at == 0x7f || (*at > 0x7f && !as_utf8))
			*at = '?';
	json_decref(as_utf8);
	return text;
}

char *metrics_name(const char *name)
{
	return label_value(name, SIZE_MAX / 2);
}

static void put_label(FILE *stream, const char *before, const char *value)
{
	fprintf(stream, "%s=\"", before);
	for (; *value; value++)
		if (*value == '\n' || *value == '"' || *value == '\\')
			fprintf(stream, "\\%c", *value == '\n' ? 'n' : *value);
		else
			fputc(*value, stream);
	fputc('"', stream);
}

/* `labels` are pairs of a name and a value, and end with NULL. */
static void put_sample(const struct page *page, const char *const *labels, double value)
{
	RS_AUTO_FREE char *name = metrics_name(page->report->name);

	fprintf(page->stream, "rootscan_%s", page->family);
	put_label(page->stream, "{name", name);
	if (page->report->pid)
		fprintf(page->stream, ",pid=\"%d\"", page->report->pid);
	for (; labels && *labels; labels += 2) {
		fputc(',', page->stream);
		put_label(page->stream, labels[0], labels[1]);
	}
	fprintf(page->stream, "} %.16g\n", value);
}

static void put_running(const struct page *page)
{
	const struct watch_report *report = page->report;

	put_sample(page, NULL,
		   report->ending != ENDING_PROCESS && (report->pid || report->members.count > 0));
}

static void put_success(const struct page *page)
{
	put_sample(page, NULL, page->report->has_figures);
}

static void put_complete(const struct page *page)
{
	put_sample(page, NULL, page->report->has_figures && page->report->figures.complete);
}

static void put_time(const struct page *page)
{
	put_sample(page, NULL, (double)rs_calendar_us() / RS_SECOND);
}

static void put_pause(const struct page *page)
{
	put_sample(page, NULL, (double)page->report->figures.pause_us / RS_SECOND);
}

static void put_resident(const struct page *page)
{
	put_sample(page, NULL, (double)page->report->figures.resident_bytes);
}

static void put_leaked(const struct page *page)
{
	put_sample(page, NULL, (double)page->report->figures.leaked_bytes);
}

static void put_heap(const struct page *page)
{
	for (uint32_t state = 0; state < VERDICT_COUNT; state++) {
		struct verdict_total total = verdict_total(&page->report->figures, state);

		put_sample(page, (const char *[]){ "state", state_name(state), NULL },
			   (double)(strstr(page->family, "bytes") ? total.bytes : total.blocks));
	}
}

static void put_recording(const struct page *page)
{
	put_sample(page, NULL, page->report->recording_failed);
}

static void put_processes(const struct page *page)
{
	const struct service_sums *sums = &page->report->sums;

	if (page->report->pid)
		return;
	put_sample(page, (const char *[]){ "state", "checked", NULL }, (double)sums->checked);
	put_sample(page, (const char *[]){ "state", "unchecked", NULL }, (double)sums->unchecked);
}

static void put_audit_time(const struct page *page)
{
	if (page->report->history.count > 0)
		put_sample(page, NULL, (double)page->report->audited_at_us / RS_SECOND);
}

/* The collector refuses a series that comes twice, so those with the same labels add up. */
struct owned {
	const char *kind;
	char *owner;
	double value;
};

struct owned_list {
	RS_ARRAY_OF(struct owned);
};

/* What has no owner goes by its type. */
static void add_owned(struct owned_list *list, const char *kind, const char *owner,
		      const char *type, double value)
{
	char *label = label_value(*owner ? owner : type, LONGEST_LABEL);

	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->at[i].kind, kind) == 0 && strcmp(list->at[i].owner, label) == 0) {
			list->at[i].value += value;
			free(label);
			return;
		}
	need_memory(rs_array_push(list, (struct owned){ kind, label, value }));
}

static int largest_first(const void *left, const void *right)
{
	const struct owned *one = left, *other = right;

	return (one->value < other->value) - (one->value > other->value);
}

static void put_owned(const struct page *page, struct owned_list *list, size_t most)
{
	rs_array_sort(list, largest_first);
	for (size_t i = 0; i < list->count; i++) {
		if (i < most)
			put_sample(page,
				   (const char *[]){ "kind", list->at[i].kind, "owner",
						     list->at[i].owner, NULL },
				   list->at[i].value);
		free(list->at[i].owner);
	}
	rs_array_free(list);
}

static void put_findings(const struct page *page)
{
	const struct history *history = &page->report->history;
	const struct census *census = history->count ? &history->moments[history->count - 1] : NULL;
	struct owned_list list = { 0 };

	for (size_t i = 0; census && i < census->findings.count; i++) {
		const struct rootscan_finding *finding = &census->findings.at[i];

		add_owned(&list, rs_constant_name(rs_finding_kinds, finding->kind, "unknown"),
			  finding->owner, finding->type, (double)finding->bytes);
	}
	put_owned(page, &list, MOST_FINDINGS);
}

static void put_growth(const struct page *page)
{
	const struct history *history = &page->report->history;
	const struct causes *causes = &history->causes;
	struct owned_list list = { 0 };

	for (size_t i = 0; history_is_sure(history) && causes->span_us && i < causes->count; i++) {
		const struct cause *cause = &causes->at[i];

		if (!cause->moved_from)
			add_owned(&list, cause_kind(cause), cause->owner, cause->type,
				  cause->bytes * RS_SECOND / (double)causes->span_us);
	}
	put_owned(page, &list, MOST_CAUSES);
}

static const struct family {
	const char *name;
	void (*put)(const struct page *page);
	bool needs_figures;
	const char *help;
} families[] = {
	{ "process_running", put_running, false, "Whether the process is running." },
	{ "scan_success", put_success, false, "Whether there are current figures." },
	{ "scan_complete", put_complete, false,
	  "Whether the scan could read and understand everything." },
	{ "update_timestamp_seconds", put_time, false, "When these metrics were written." },
	{ "pause_seconds", put_pause, true, "How long the scan stopped the process." },
	{ "resident_bytes", put_resident, true, "Resident memory." },
	{ "leaked_bytes", put_leaked, true,
	  "Usable size of the blocks leaked directly or indirectly." },
	{ "heap_bytes", put_heap, true, "Usable size of the heap's blocks, by verdict." },
	{ "heap_blocks", put_heap, true, "Blocks in the heap, by verdict." },
	{ "recording_failed", put_recording, true,
	  "Whether a recording was due and could not be written." },
	{ "processes", put_processes, true, "The processes of a service." },
	{ "audit_timestamp_seconds", put_audit_time, true, "When the findings were made." },
	{ "finding_bytes", put_findings, true, "The largest causes of resident memory." },
	{ "growth_bytes_per_second", put_growth, true, "What grows steadily, and how fast." },
};

static void put_family(FILE *stream, const struct family *family,
		       const struct watch_report *reports, size_t count)
{
	RS_AUTO_FREE char *samples = NULL;
	size_t size = 0;
	struct page page = { must_get(open_memstream(&samples, &size)), .family = family->name };

	for (size_t i = 0; i < count; i++) {
		page.report = &reports[i];
		if (page.report->has_figures || !family->needs_figures)
			family->put(&page);
	}
	need_memory(fclose(page.stream) == 0);
	if (size > 0)
		fprintf(stream, "# HELP rootscan_%s %s\n# TYPE rootscan_%s gauge\n%s", family->name,
			family->help, family->name, samples);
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

enum exit_status metrics_write(const char *path, const struct watch_report *reports, size_t count)
{
	if (!path)
		return EXIT_DONE;
	RS_AUTO_FREE char *text = NULL;
	size_t size = 0;
	FILE *stream = must_get(open_memstream(&text, &size));

	for (size_t i = 0; i < RS_COUNT(families); i++)
		put_family(stream, &families[i], reports, count);
	need_memory(fclose(stream) == 0);
	RS_CLEANUP(new_file_close) struct new_file file = { 0 };
	/* An exporter must read them, and they quote nothing of the process but names. */
	int reason = new_file_open(&file, path, FILE_PUBLIC);

	if (reason == 0)
		reason = new_file_fill(&file, text, size);
	/* On a full disk, no figures are better than old ones. */
	if (reason != 0 && S_ISREG(file.place.file.st_mode) && !file.is_stream)
		unlink(file.place.path);
	return new_file_outcome(&file, reason);
}
