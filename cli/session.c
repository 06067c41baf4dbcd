#include "cli/session.h"

#include <poll.h>
#include <string.h>

#include "base/util.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/text.h"
#include "cli/values.h"

static enum exit_status outcome(const struct rootscan_client *client, int rc)
{
	if (rc >= 0)
		return EXIT_DONE;
	/* The library's arguments are the user's. */
	return fail(rc == ROOTSCAN_EINVAL ? EXIT_USAGE : EXIT_FAILED, "%s", rootscan_error(client));
}

static bool says_running(const struct rootscan_record *record)
{
	return record->type == ROOTSCAN_RECORD_PROGRESS &&
	       strcmp(record->progress->phase, "running") == 0;
}

int session_next(struct rootscan_client *client, const struct rootscan_record **record)
{
	for (;;) {
		int rc = rootscan_next(client, record);

		if (rc == ROOTSCAN_EAGAIN) {
			poll(&(struct pollfd){ .fd = rootscan_fd(client), .events = POLLIN }, 1,
			     -1);
		} else if (rc > 0 && (*record)->type == ROOTSCAN_RECORD_PROGRESS &&
			   !says_running(*record)) {
			progress_draw((*record)->progress);
		} else {
			progress_erase();
			return rc;
		}
	}
}

static bool needs_all_memory(const struct settings *settings)
{
	return settings->command->reads_heap || settings->all_sources;
}

/* NULL if there are none. */
static char *join_folders(const struct words *folders)
{
	char *path = NULL;

	for (size_t i = 0; i < folders->count; i++) {
		RS_AUTO_FREE char *before = path;

		need_memory(asprintf(&path, "%s%s%s", before ? before : "", before ? ":" : "",
				     folders->at[i]) >= 0);
	}
	return path;
}

/* The option that needs a private daemon, or NULL. */
static const char *private_option(const struct settings *settings)
{
	if (settings->private_daemon)
		return "--private";
	if (settings->at_exit)
		return "--at-exit";
	return settings->unwind.index == UNWIND_EAGER ? "--unwind eager" : NULL;
}

enum exit_status session_connect(const struct settings *settings, struct rootscan_client **client)
{
	const char *private_by = private_option(settings);
	RS_AUTO_FREE char *debug_path = join_folders(&settings->debug_dirs);
	const struct rootscan_connect_opts opts = {
		.size = sizeof opts,
		/* A blocking capture would skip its records of progress. */
		.flags = ROOTSCAN_CONNECT_NONBLOCKING | (private_by ? ROOTSCAN_CONNECT_PRIVATE : 0),
		.socket_path = settings->socket_path,
		.debug_path = debug_path,
	};

	*client = NULL;
	if (private_by && settings->socket_path)
		return fail(EXIT_USAGE,
			    "%s starts a daemon, and --socket names another; leave one out",
			    private_by);
	int rc = rootscan_connect(&opts, client);

	return outcome(*client, rc);
}

enum exit_status session_capture(struct rootscan_client *client, const struct settings *settings,
				 pid_t pid, struct launch *launch)
{
	struct rootscan_capture_opts opts = {
		.size = sizeof opts,
		.max_pause_us = settings->max_pause_us,
		.snapshot = settings->snapshot.index,
		.threads = settings->threads.at,
		.thread_count = settings->threads.count,
		.ranges = settings->stacks.at,
		.range_count = settings->stacks.count,
	};

	if (needs_all_memory(settings))
		opts.flags |= ROOTSCAN_CAPTURE_ALL_MEMORY;
	if (progress_wanted())
		opts.flags |= ROOTSCAN_CAPTURE_PROGRESS;
	if (settings->at_exit)
		opts.flags |= ROOTSCAN_CAPTURE_AT_EXIT;
	if (settings->restart_timed_waits)
		opts.flags |= ROOTSCAN_CAPTURE_RESTART_TIMED_WAITS;
	if (settings->registers & ROOTSCAN_REGISTERS_DEBUG)
		opts.flags |= ROOTSCAN_CAPTURE_DEBUG_REGISTERS;
	if (settings->unwind.index == UNWIND_EAGER)
		opts.flags |= ROOTSCAN_CAPTURE_EAGER_UNWIND;
	const struct rootscan_record *record;
	int rc = rootscan_capture(client, pid, &opts);

	/* Every answer about the image repeats the capture's notes. */
	while (rc >= 0 && (rc = session_next(client, &record)) > 0)
		if (says_running(record) && launch_release(launch) != EXIT_DONE)
			return EXIT_FAILED;
	if (rc == 0)
		launch_wait(launch);
	return outcome(client, rc);
}

enum exit_status session_answer(struct rootscan_client *client, const struct settings *settings,
				const struct question *question)
{
	const struct rootscan_record *record;
	bool complete = false;
	int rc = question->ask(client, settings, question->view);

	while (rc >= 0 && !output_failed() && (rc = session_next(client, &record)) > 0) {
		question->show(record, question->view);
		if (record->type == ROOTSCAN_RECORD_SUMMARY)
			complete = record->summary->complete;
	}
	if (rc < 0)
		return outcome(client, rc);
	enum exit_status status = rc == 0 && !output_failed() && question->conclude
					  ? question->conclude(client, question->view)
					  : EXIT_DONE;

	return status == EXIT_DONE && !complete ? EXIT_INCOMPLETE : status;
}

static enum exit_status parse_target(const char *target, pid_t *pid)
{
	if (parse_id(target, pid))
		return EXIT_DONE;
	if (!target[strspn(target, " \t\r\n")])
		return fail(EXIT_USAGE, "the target is empty; give the id of a running process");
	if (!target[strspn(target, "0123456789 \t\r\n")])
		return fail(EXIT_USAGE, "'%s' is not a process id; give one id, as `ps` shows it",
			    target);
	return fail(
		EXIT_USAGE,
		"'%s' is not a process id; give a number, which `pgrep NAME` finds for a program",
		target);
}

enum exit_status session_run(const struct settings *settings, const struct question *question)
{
	struct rootscan_client *client = NULL;
	const struct words *operands = &settings->operands;
	struct launch launch = { .gate = -1 };
	pid_t pid = 0;
	enum exit_status status = settings->at_exit
					  ? launch_prepare(&launch, operands->at, operands->count)
					  : parse_target(operands->at[0], &pid);

	/* After the fork, so that a command keeps the standard output that we were given. */
	if (status == EXIT_DONE && settings->output_path) {
		status = output_redirect(settings->output_path);
		text_choose_color((enum color_mode)settings->color.index);
	}
	if (status == EXIT_DONE)
		status = session_connect(settings, &client);
	if (status == EXIT_DONE && question->prepare)
		status = question->prepare(client, question->view);
	if (status == EXIT_DONE)
		status = session_capture(client, settings, settings->at_exit ? launch.pid : pid,
					 &launch);
	if (status == EXIT_DONE)
		status = session_answer(client, settings, question);
	rootscan_close(client);
	launch_wait(&launch);
	return launch_judge(&launch, status);
}
