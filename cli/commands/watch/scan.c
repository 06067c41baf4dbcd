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

static int ask(struct rootscan_client *client, const struct settings *settings, void *view)
{
	const struct reading *reading = view;
	const struct rootscan_leaks_opts opts = { .size = sizeof opts,
						  .flags = ROOTSCAN_ASK_NO_CONTENTS,
						  .suppressions = reading->rules->at };

	(void)settings;
	return rootscan_ask_leaks(client, &opts);
}

static void take(const struct rootscan_record *record, void *view)
{
	const struct reading *reading = view;

	if (record->type == ROOTSCAN_RECORD_SUMMARY) {
		reading->scan->summary = *record->summary;
		reading->scan->summary.snapshot =
			strcmp(record->summary->snapshot, "fork") == 0 ? "fork" : "copy";
	}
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

enum exit_status scan_process(const struct settings *settings, pid_t pid, struct rules *rules,
			      struct recordings *recordings, struct scan *scan)
{
	struct reading reading = { settings->json, rules, scan };
	const struct question question = { .ask = ask, .show = take, .view = &reading };
	struct rootscan_client *client;
	enum exit_status status = session_connect(settings, &client);

	*scan = (struct scan){ 0 };
	if (status == EXIT_DONE)
		status = rules_read_once(client, &settings->suppressions, rules);
	if (status == EXIT_DONE)
		status = session_image(client, settings, &(struct target){ .pid = pid });
	if (status == EXIT_DONE)
		status = session_answer(client, settings, &question);
	scan->succeeded = status == EXIT_DONE || status == EXIT_INCOMPLETE;
	if (scan->succeeded && settings->record_to &&
	    scan->summary.resident_bytes > settings->record_above)
		scan->recording_failed = !recordings_add(recordings, client, settings,
							 &scan->summary, scan->recording);
	rootscan_close(client);
	return status == EXIT_DONE && scan->summary.leaked_blocks ? EXIT_LEAKS : status;
}
