#include "cli/commands/watch/scan.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "cli/session/session.h"
#include "cli/show/json.h"
#include "cli/show/text.h"

enum {
	MOST_OWNERS = 200 /* and ten times as many paths */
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
	struct scan *scan = view;

	if (record->type == ROOTSCAN_RECORD_SUMMARY)
		scan->summary = *(const struct rootscan_summary *)copies_keep(scan->copies, record);
	/* Other remarks would be the same at each scan. */
	if (record->type != ROOTSCAN_RECORD_NOTE ||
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

static const char *keep_failure(const struct scan *scan)
{
	return copies_own(scan->copies, strdup(last_failure()));
}

/* The scan's figures stand if this fails. */
static void take_census(struct rootscan_client *client, struct scan *scan)
{
	RS_CLEANUP(audit_free) struct audit audit = { 0 };
	const struct question question = { .ask = ask_audit, .show = audit_take, .view = &audit };
	uint64_t start_us = rs_now_us();

	failures_concern("the audit of what grows");
	if (is_failure(session_answer(client, &question)))
		scan->audit_error = keep_failure(scan);
	else
		scan->census = census_of(&audit, scan->elapsed_us);
	failures_concern(NULL);
	scan->audit_us = rs_now_us() - start_us;
}

enum exit_status scan_process(pid_t pid, struct recordings *recordings, struct history *history,
			      struct scan *scan)
{
	const struct question question = { .ask = ask, .show = take, .view = scan };
	const struct target target = { .pid = pid };
	RS_CLEANUP(session_close) struct rootscan_client *client = NULL;
	enum exit_status status = session_connect(&target, &client);

	if (status == EXIT_DONE)
		status = session_image(client, &target);
	if (status == EXIT_DONE)
		status = session_answer(client, &question);
	scan->succeeded = !is_failure(status);
	if (scan->succeeded && recordings->folder &&
	    scan->summary.resident_bytes > recordings->above) {
		scan->recording = recordings_add(recordings, client, &scan->summary);
		scan->recording_error = scan->recording ? NULL : keep_failure(scan);
	}
	if (status == EXIT_DONE &&
	    history_wants_audit(history, &scan->summary, scan->elapsed_us, scan->last))
		take_census(client, scan);
	return status == EXIT_DONE && scan->summary.leaked_blocks ? EXIT_LEAKS : status;
}
