#include "cli/service/visit.h"

#include <poll.h>
#include <string.h>

#include "cli/session/session.h"

enum {
	ATTEMPTS = 3,
	BUSY_MS = 50 /* for a process that is being loaded, or is ending */
};

static const struct {
	const char *words;
	const char *code;
} fates[] = {
	[MEMBER_CHECKED] = { "incomplete", .code = "process-incomplete" },
	[MEMBER_ENDED] = { "ended", .code = "process-ended" },
	[MEMBER_DENIED] = { "not permitted", .code = "process-denied" },
	[MEMBER_UNREADABLE] = { "cannot be read", .code = "process-unchecked" },
};

static void set_trouble(struct member *member, const char *trouble)
{
	free(member->trouble);
	member->trouble = must_get(strdup(trouble));
}

void member_take(struct member *member, const struct rootscan_record *record)
{
	if (record->type == ROOTSCAN_RECORD_NOTE && record->note->incomplete && !member->trouble)
		set_trouble(member, record->note->message);
	if (record->type != ROOTSCAN_RECORD_SUMMARY)
		return;
	struct rootscan_summary *figures = &member->figures;

	*figures = *record->summary;
	figures->snapshot = strcmp(figures->snapshot, "fork") == 0 ? "fork" : "copy";
	figures->unchecked_heaps = *figures->unchecked_heaps ? "a runtime" : "";
	figures->name = figures->kernel = figures->allocator = figures->origin = "";
	figures->content_hash = figures->runtime = "";
	member->fate = MEMBER_CHECKED;
}

/* A connection of its own, since a failure may cost a client its daemon. The process is looked at
 * again afterwards, since its id may have passed to another. */
static enum exit_status capture(const struct member *member, struct rootscan_client **client)
{
	const struct target target = { .pid = member->listed.pid };
	enum exit_status status = EXIT_FAILED;

	for (int i = 0; i < ATTEMPTS && member_runs(member); i++) {
		rootscan_close(*client);
		status = session_connect(&target, client);
		if (status == EXIT_DONE)
			status = session_image(*client, &target);
		if (status != EXIT_FAILED || session_failure() != ROOTSCAN_EBUSY)
			break;
		poll(NULL, 0, BUSY_MS);
	}
	return status == EXIT_DONE && !member_runs(member) ? EXIT_FAILED : status;
}

enum exit_status member_visit(struct member *member, member_work *work, void *context)
{
	RS_CLEANUP(session_close) struct rootscan_client *client = NULL;

	failures_hush(true);
	enum exit_status status = capture(member, &client);

	if (status == EXIT_DONE)
		status = work(client, context);
	failures_hush(false);
	if (status == EXIT_USAGE)
		return fail(status, "%s", last_failure());
	if (member->fate == MEMBER_CHECKED)
		return status;
	if (!member_runs(member) || session_failure() == ROOTSCAN_ENOPROCESS)
		member->fate = MEMBER_ENDED;
	else
		member->fate =
			session_failure() == ROOTSCAN_EDENIED ? MEMBER_DENIED : MEMBER_UNREADABLE;
	set_trouble(member,
		    member->fate == MEMBER_ENDED
			    ? "it ended, or executed another program, before it could be checked"
			    : last_failure());
	return EXIT_FAILED;
}

bool member_is_gap(const struct member *member)
{
	return member->fate == MEMBER_CHECKED ? !member->figures.complete
					      : member->fate != MEMBER_ENDED;
}

const char *member_fate_words(const struct member *member)
{
	return fates[member->fate].words;
}

struct rootscan_note member_note(const struct member *member)
{
	return (struct rootscan_note){ .code = fates[member->fate].code,
				       .message = member->trouble ? member->trouble : "",
				       .incomplete = member_is_gap(member) };
}
