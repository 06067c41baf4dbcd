#include "cli/commands/watch/scan.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "cli/service/visit.h"
#include "cli/session/session.h"
#include "cli/show/json.h"
#include "cli/show/text.h"

enum {
	MOST_OWNERS = 200 /* and ten times as many paths */
};

struct taker {
	struct scan *scan;
	struct member *member;
};

static int ask(struct rootscan_client *client)
{
	const struct rootscan_leaks_opts opts = { .size = sizeof opts,
						  .flags = ROOTSCAN_ASK_NO_CONTENTS,
						  .suppressions = session_rules() };

	return rootscan_ask_leaks(client, &opts);
}

static void take(const struct rootscan_record *record, void *view)
{
	const struct taker *taker = view;
	struct scan *scan = taker->scan;

	if (record->type == ROOTSCAN_RECORD_SUMMARY)
		scan->summary =
			*(const struct rootscan_summary *)copies_keep(&scan->copies, record);
	if (taker->member)
		member_take(taker->member, record);
	/* Other remarks would be the same at each scan. */
	if (taker->member || record->type != ROOTSCAN_RECORD_NOTE ||
	    !(record->note->incomplete || strstr(record->note->code, "snapshot-")))
		return;
	if (settings.json)
		show_json(record, NULL);
	else
		show_note(record->note);
	fflush(stdout);
}

static int ask_audit(struct rootscan_client *client)
{
	return census_ask(client, MOST_OWNERS);
}

static const char *keep_failure(struct scan *scan)
{
	return copies_own(&scan->copies, strdup(last_failure()));
}

void scan_audit(struct rootscan_client *client, struct scan *scan, bool alone)
{
	RS_CLEANUP(audit_free) struct audit audit = { 0 };
	const struct question question = { .ask = ask_audit, .show = audit_take, .view = &audit };
	uint64_t start_us = rs_now_us();

	failures_concern("the audit of what grows");
	if (is_failure(session_answer(client, &question)))
		scan->audit_error = keep_failure(scan);
	else
		census_add(&scan->census, &audit, alone);
	failures_concern(NULL);
	scan->census.at_us = scan->elapsed_us;
	scan->audit_us += rs_now_us() - start_us;
}

enum exit_status scan_image(struct rootscan_client *client, struct recordings *recordings,
			    struct scan *scan, struct member *member)
{
	const struct question question = { ask, take, .view = &(struct taker){ scan, member } };
	enum exit_status status = session_answer(client, &question);

	scan->succeeded = !is_failure(status);
	if (scan->succeeded && recordings->folder &&
	    scan->summary.resident_bytes > recordings->above) {
		failures_hush(false);
		scan->recording = recordings_add(recordings, client, &scan->summary);
		if (!scan->recording)
			scan->recording_error = keep_failure(scan);
		failures_hush(member != NULL);
	}
	return status;
}

void scan_free(struct scan *scan)
{
	census_free(&scan->census);
	copies_free(&scan->copies);
}
