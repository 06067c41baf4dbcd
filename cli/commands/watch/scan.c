#include "cli/commands/watch/scan.h"

#include <stdio.h>
#include <string.h>

#include "cli/session/session.h"
#include "cli/show/json.h"
#include "cli/show/text.h"

struct reading {
	bool json;
	const struct rules *rules;
	struct scan *scan;
};

static int ask(struct rootscan_client *client, void *view)
{
	const struct reading *reading = view;
	const struct rootscan_leaks_opts opts = { .size = sizeof opts,
						  .flags = ROOTSCAN_ASK_NO_CONTENTS,
						  .suppressions = reading->rules->at };

	return rootscan_ask_leaks(client, &opts);
}

static void take(const struct rootscan_record *record, void *view)
{
	const struct reading *reading = view;

	if (record->type == ROOTSCAN_RECORD_SUMMARY)
		reading->scan->summary = *(const struct rootscan_summary *)copies_keep(
			&reading->scan->copies, record);
	/* Other remarks would be the same at each scan. */
	if (record->type != ROOTSCAN_RECORD_NOTE ||
	    !(record->note->incomplete || strstr(record->note->code, "snapshot-")))
		return;
	if (reading->json)
		show_json(record, NULL);
	else
		show_note(record->note);
	fflush(stdout);
}

enum exit_status scan_process(pid_t pid, const struct words *suppressions, struct rules *rules,
			      struct recordings *recordings, struct scan *scan)
{
	struct reading reading = { settings.json, rules, scan };
	const struct question question = { .ask = ask, .show = take, .view = &reading };
	const struct target target = { .pid = pid };
	struct rootscan_client *client;
	enum exit_status status = session_connect(&target, &client);

	if (status == EXIT_DONE)
		status = rules_read_once(client, suppressions, rules);
	if (status == EXIT_DONE)
		status = session_image(client, &target);
	if (status == EXIT_DONE)
		status = session_answer(client, &question);
	scan->succeeded = status == EXIT_DONE || status == EXIT_INCOMPLETE;
	if (scan->succeeded && recordings->folder &&
	    scan->summary.resident_bytes > recordings->above)
		scan->recording_failed =
			!recordings_add(recordings, client, &scan->summary, scan->recording);
	rootscan_close(client);
	return status == EXIT_DONE && scan->summary.leaked_blocks ? EXIT_LEAKS : status;
}
