#include "daemon/exits.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

_Static_assert((int)RS_MOMENT_BIRTH == ROOTSCAN_MOMENT_BIRTH, "moments travel as they are");

bool rs_exits_continued(const struct rs_session *session, const struct rs_capture_request *request)
{
	return session->watch.begun && session->watch.family.children &&
	       (request->opts.flags & ROOTSCAN_CAPTURE_CHILDREN) &&
	       request->pid == session->watched;
}

static bool add_patterns(struct rs_family *family, const char *lines)
{
	for (size_t length; lines && *lines; lines += length + (lines[length] != '\0')) {
		length = strcspn(lines, "\n");
		char *text = strndup(lines, length);

		if (!text ||
		    !rs_array_push(&family->patterns, (struct rs_pattern){ .text = text })) {
			free(text);
			return false;
		}
	}
	return true;
}

static int begin(struct rs_session *session, const struct rs_capture_request *request,
		 struct rs_error *err)
{
	struct rs_exit_watch *watch = &session->watch;
	uint64_t flags = request->opts.flags;

	session->watched = request->pid;
	watch->client = session->client.fd;
	watch->family.children = flags & ROOTSCAN_CAPTURE_CHILDREN;
	watch->family.restart_timed_waits = flags & ROOTSCAN_CAPTURE_RESTART_TIMED_WAITS;
	if (!add_patterns(&watch->family, request->opts.only))
		return rs_fail_memory(err);
	if (rs_exit_watch_begin(watch, &session->target, err) < 0)
		return err->code;
	return rs_channel_send(&session->client, ROOTSCAN_RECORD_PROGRESS,
			       &(struct rootscan_progress){ "running", 0, 0 }, -1, err);
}

static int send_end(struct rs_session *session, struct rs_error *err)
{
	const struct rs_family *family = &session->watch.family;
	struct rootscan_summary summary = { .complete = 1, .pid = session->watched };
	char message[512];
	const struct rootscan_note note = { .code = "pattern-unmatched",
					    .message = message,
					    .incomplete = 1 };

	for (size_t i = 0; i < family->patterns.count; i++) {
		if (family->patterns.at[i].matched)
			continue;
		summary.complete = 0;
		snprintf(message, sizeof message,
			 "no process ended in a program that matches '%.300s'; give the name of an "
			 "executable file, or leave out --only to see them all",
			 family->patterns.at[i].text);
		if (rs_channel_send(&session->client, ROOTSCAN_RECORD_NOTE, &note, -1, err) < 0)
			return err->code;
	}
	rs_exit_watch_end(&session->watch);
	return rs_channel_send(&session->client, ROOTSCAN_RECORD_SUMMARY, &summary, -1, err);
}

static int send_process(struct rs_session *session, const struct rs_exit_turn *turn,
			struct rs_error *err)
{
	struct rs_proc_text memory;
	int ended = turn->wait_status;

	rs_proc_read(&memory, AT_FDCWD, "/proc/%d/smaps_rollup", turn->pid);
	const struct rootscan_process process = {
		.pid = turn->pid,
		.parent = turn->parent,
		.moment = turn->moment,
		.flags = (turn->forked ? ROOTSCAN_PROCESS_FORKED : 0U) |
			 (turn->systems ? ROOTSCAN_PROCESS_SYSTEM : 0U) |
			 (turn->unmatched ? ROOTSCAN_PROCESS_UNMATCHED : 0U),
		.program = turn->program.path,
		.command = turn->program.command,
		.exit_status = WIFEXITED(ended) ? (uint32_t)WEXITSTATUS(ended) : 0,
		.signal = WIFSIGNALED(ended) ? (uint32_t)WTERMSIG(ended) : 0,
		.pss_bytes = turn->why_unchecked ? 0 : rs_proc_bytes(&memory, "Pss"),
	};

	return rs_channel_send(&session->client, ROOTSCAN_RECORD_PROCESS, &process, -1, err);
}

int rs_exits_await(struct rs_session *session, const struct rs_capture_request *request,
		   struct rs_error *err)
{
	struct rs_exit_watch *watch = &session->watch;

	if ((!watch->begun && begin(session, request, err) < 0) ||
	    rs_exit_watch_next(watch, err) < 0) {
		rs_exit_watch_end(watch);
		return err->code;
	}
	const struct rs_exit_turn *turn = watch->turn;

	if (!turn)
		return send_end(session, err);
	if (watch->family.children && send_process(session, turn, err) < 0)
		return err->code;
	if (turn->why_unchecked)
		return rs_fail(err, RS_ENOPROCESS, "process %d was not checked: %s", turn->pid,
			       turn->why_unchecked);
	rs_target_close(&session->target);
	return rs_target_open(&session->target, turn->pid, turn->pid, 0, err) < 0 ? err->code : 1;
}

void rs_exits_after_capture(struct rs_session *session, struct rs_image *image)
{
	const struct rs_family *family = &session->watch.family;

	if (family->unfollowed > 0)
		rs_notes_remark(
			&image->notes, "children-unchecked",
			"the command started %zu other process%s not checked; add --children",
			family->unfollowed,
			family->unfollowed == 1 ? ", which was" : "es, which were");
	if (!family->children)
		rs_exit_watch_end(&session->watch);
}
