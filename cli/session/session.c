#include "cli/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/util.h"
#include "cli/arguments/command.h"
#include "cli/files/rules_file.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/session/download.h"
#include "cli/session/interrupt.h"
#include "cli/session/progress.h"

static int abandon_fd = -1;
static int enough_fd = -1; /* becomes readable when the user has sampled enough */
static int last_code;
static struct rules rules;

void session_abandon_on(int fd)
{
	abandon_fd = fd;
}

int session_failure(void)
{
	return last_code;
}

const char *session_rules(void)
{
	return rules.at;
}

enum exit_status session_outcome(const struct rootscan_client *client, int rc)
{
	if (rc >= 0)
		return EXIT_DONE;
	if (rc == ROOTSCAN_EAGAIN)
		return EXIT_FAILED;
	last_code = rc;
	/* The library's arguments are the user's. */
	return fail(rc == ROOTSCAN_EINVAL ? EXIT_USAGE : EXIT_FAILED, "%s", rootscan_error(client));
}

void session_warn_of(const struct rootscan_note *note)
{
	if (note->incomplete)
		fail(EXIT_INCOMPLETE, "incomplete: %s", note->message);
}

static bool says_running(const struct rootscan_record *record)
{
	return record->type == ROOTSCAN_RECORD_PROGRESS &&
	       strcmp(record->progress->phase, "running") == 0;
}

/* False if the wait is abandoned. */
static bool await_daemon(struct rootscan_client *client)
{
	struct pollfd events[] = { { .fd = rootscan_fd(client), .events = POLLIN },
				   { .fd = abandon_fd, .events = POLLIN },
				   { .fd = enough_fd, .events = POLLIN } };

	poll(events, RS_COUNT(events), -1);
	if (events[2].revents) {
		interrupt_release(&enough_fd);
		rootscan_end_sampling(client);
	}
	return !events[1].revents;
}

int session_next(struct rootscan_client *client, const struct rootscan_record **record)
{
	for (;;) {
		int rc = rootscan_next(client, record);

		if (rc == ROOTSCAN_EAGAIN && await_daemon(client))
			continue;
		if (rc > 0 && (*record)->type == ROOTSCAN_RECORD_PROGRESS &&
		    !says_running(*record)) {
			progress_draw((*record)->progress);
		} else {
			progress_erase();
			return rc;
		}
	}
}

/* NULL if there are none. */
static char *join(const struct words *words, const char *between)
{
	char *all = NULL;

	for (size_t i = 0; i < words->count; i++) {
		RS_AUTO_FREE char *before = all;

		all = formatted("%s%s%s", before ? before : "", before ? between : "",
				words->at[i]);
	}
	return all;
}

/* The option that needs a private daemon, or NULL. */
static const char *private_option(void)
{
	if (settings.private_daemon)
		return "--private";
	if (settings.at_exit)
		return "--at-exit";
	return settings.unwind.index == UNWIND_EAGER ? "--unwind eager" : NULL;
}

enum exit_status session_connect(const struct target *target, struct rootscan_client **client)
{
	const char *private_by = private_option();
	/* A file needs no privilege, so it takes nothing from the system's daemon. */
	bool is_private = private_by || (target->path && !settings.socket_path);
	RS_AUTO_FREE char *debug_path = join(&settings.debug_dirs, ":");
	const struct rootscan_connect_opts opts = {
		.size = sizeof opts,
		/* A blocking capture would skip its records of progress. */
		.flags = ROOTSCAN_CONNECT_NONBLOCKING | (is_private ? ROOTSCAN_CONNECT_PRIVATE : 0),
		.socket_path = settings.socket_path,
		.debug_path = debug_path,
		.fetch = download_wanted() ? download_file : NULL,
		.fetch_context = &abandon_fd,
	};

	*client = NULL;
	last_code = 0;
	if (private_by && settings.socket_path)
		return fail(EXIT_USAGE,
			    "%s starts a daemon, and --socket names another; leave one out",
			    private_by);
	int rc = rootscan_connect(&opts, client);

	if (rc < 0 || rules.at)
		return session_outcome(*client, rc);
	return rules_read(*client, &settings.suppressions, &rules);
}

static struct rootscan_capture_opts capture_opts(void)
{
	struct rootscan_capture_opts opts = {
		.size = sizeof opts,
		.flags = settings.capture_flags,
		.max_pause_us = settings.max_pause_us,
		.snapshot = settings.snapshot.index,
		.threads = settings.threads.at,
		.thread_count = settings.threads.count,
		.ranges = settings.ranges.at,
		.range_count = settings.ranges.count,
		.jobs = settings.jobs,
		.max_memory = settings.max_memory,
		.purpose = settings.command->purpose,
		.sample_us = settings.sample_us,
		.budget_ppm = settings.budget_ppm,
		.least_size = settings.sizes.start,
		.most_size = settings.sizes.end,
	};

	if (settings.max_memory)
		opts.flags |= ROOTSCAN_CAPTURE_COUNT_CALLER;
	if (settings.command->reads_heap)
		opts.flags |= ROOTSCAN_CAPTURE_ALL_MEMORY;
	if (progress_wanted())
		opts.flags |= ROOTSCAN_CAPTURE_PROGRESS;
	if (settings.at_exit)
		opts.flags |= ROOTSCAN_CAPTURE_AT_EXIT;
	if (settings.children && settings.at_exit)
		opts.flags |= ROOTSCAN_CAPTURE_CHILDREN;
	if (settings.restart_timed_waits)
		opts.flags |= ROOTSCAN_CAPTURE_RESTART_TIMED_WAITS;
	if (settings.registers & ROOTSCAN_REGISTERS_DEBUG)
		opts.flags |= ROOTSCAN_CAPTURE_DEBUG_REGISTERS;
	if (settings.unwind.index == UNWIND_EAGER)
		opts.flags |= ROOTSCAN_CAPTURE_EAGER_UNWIND;
	return opts;
}

int session_capture(struct rootscan_client *client, pid_t pid)
{
	RS_AUTO_FREE char *only = join(&settings.only, "\n");
	struct rootscan_capture_opts opts = capture_opts();

	if (opts.flags & ROOTSCAN_CAPTURE_CHILDREN) {
		opts.only = only;
		opts.flags &=
			~(uint64_t)ROOTSCAN_CAPTURE_PROGRESS; /* the terminal is the command's */
	}
	return rootscan_capture(client, pid, &opts);
}

/* With --at-exit, this runs the command of `launch` to its end. */
static enum exit_status capture(struct rootscan_client *client, pid_t pid, struct launch *launch)
{
	const struct rootscan_record *record;
	int rc = session_capture(client, pid);

	if (settings.sample_us)
		enough_fd = interrupt_catch();
	/* Every answer about the image repeats the capture's notes. */
	while (rc >= 0 && (rc = session_next(client, &record)) > 0)
		if (says_running(record) && launch_release(launch) != EXIT_DONE)
			return EXIT_FAILED;
	interrupt_release(&enough_fd);
	if (rc == 0)
		launch_wait(launch);
	return session_outcome(client, rc);
}

enum exit_status session_suspend(struct rootscan_client *client, pid_t pid)
{
	struct rootscan_capture_opts opts = capture_opts();

	/* A terminal that is slow or stopped must not prolong the hold. */
	opts.flags &= ~(uint64_t)ROOTSCAN_CAPTURE_PROGRESS;
	return session_outcome(client, rootscan_suspend(client, pid, &opts));
}

int session_open(struct rootscan_client *client, int fd, uint64_t flags)
{
	bool names_files = settings.debug_dirs.count > 0 || settings.sysroot;
	const struct rootscan_open_opts opts = {
		.size = sizeof opts,
		.flags = flags | (names_files ? ROOTSCAN_OPEN_DEBUG_FILES : 0) |
			 (settings.max_memory ? ROOTSCAN_OPEN_COUNT_CALLER : 0),
		.sysroot = settings.sysroot,
		.threads = settings.threads.at,
		.thread_count = settings.threads.count,
		.jobs = settings.jobs,
		.max_memory = settings.max_memory,
		.purpose = settings.command->purpose,
	};

	return rootscan_open(client, fd, &opts);
}

static enum exit_status open_file(struct rootscan_client *client, const char *path)
{
	/* Neither a socket nor another user's pipe can be opened again. */
	RS_AUTO_CLOSE int fd = strcmp(path, "/dev/stdin") == 0
				       ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				       : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	const struct rootscan_record *record;

	if (fd < 0)
		return fail(EXIT_FAILED, "cannot open %s: %s; %s", path, strerror(errno),
			    fix_for(errno, "check the path and its permissions"));
	int rc = session_open(client, fd,
			      (progress_wanted() ? ROOTSCAN_OPEN_PROGRESS : 0) |
				      (download_wanted() ? ROOTSCAN_OPEN_DEBUG_FILES : 0));

	while (rc >= 0 && (rc = session_next(client, &record)) > 0)
		;
	return rc < 0 ? fail(EXIT_FAILED, "%s: %s", path, rootscan_error(client)) : EXIT_DONE;
}

enum exit_status session_image(struct rootscan_client *client, const struct target *target)
{
	if (target->path)
		return open_file(client, target->path);
	return capture(client, target->pid, &(struct launch){ .gate = -1 });
}

enum exit_status session_answer(struct rootscan_client *client, const struct question *question)
{
	const struct rootscan_record *record;
	bool complete = false;
	int rc = question->ask(client);

	while (rc >= 0 && !output_failed() && (rc = session_next(client, &record)) > 0) {
		question->show(record, question->view);
		if (record->type == ROOTSCAN_RECORD_SUMMARY)
			complete = record->summary->complete;
	}
	if (rc < 0)
		return session_outcome(client, rc);
	enum exit_status status = rc == 0 && !output_failed() && question->conclude
					  ? question->conclude(client)
					  : EXIT_DONE;

	return status == EXIT_DONE && !complete ? EXIT_INCOMPLETE : status;
}

static enum exit_status redirect_output(struct new_file *report, const char *path)
{
	int reason = new_file_open(report, path, FILE_PRIVATE);

	if (reason == 0 && dup2(report->fd, STDOUT_FILENO) < 0)
		reason = errno;
	return new_file_outcome(report, reason);
}

/* Gives the report's file, if there is one, its name; unless `status` or the writing has failed. */
static enum exit_status commit_output(struct new_file *report, enum exit_status status)
{
	if (report->name && !report->is_stream && !is_failure(status)) {
		int reason = output_flush();

		if (new_file_outcome(report, reason ? reason : new_file_commit(report)) !=
		    EXIT_DONE)
			status = EXIT_FAILED;
	}
	new_file_close(report);
	return status;
}

enum exit_status session_with_output(enum exit_status (*report)(void *context), void *context)
{
	struct new_file file = { 0 };
	enum exit_status status = EXIT_DONE;

	if (settings.output_path) {
		status = redirect_output(&file, settings.output_path);
		text_choose_color((enum color_mode)settings.color.index);
	}
	return commit_output(&file, status == EXIT_DONE ? report(context) : status);
}

struct run {
	const struct question *question;
	session_work *work;
	void *context;
	struct launch launch;
	struct target target;
};

static enum exit_status report_on_target(void *context)
{
	struct run *run = context;
	const struct question *question = run->question;
	struct rootscan_client *client = NULL;
	enum exit_status status = session_connect(&run->target, &client);

	if (status == EXIT_DONE && question->prepare)
		status = question->prepare(client);
	if (status == EXIT_DONE && !run->work)
		status = settings.at_exit ? capture(client, run->launch.pid, &run->launch)
					  : session_image(client, &run->target);
	if (status == EXIT_DONE)
		status = run->work ? run->work(client, &run->launch, run->context)
				   : session_answer(client, question);
	rootscan_close(client);
	launch_wait(&run->launch);
	return status;
}

enum exit_status session_run_with(const struct question *question, session_work *work,
				  void *context)
{
	const struct words *operands = &settings.operands;
	struct run run = { question, work, context, .launch.gate = -1 };
	enum exit_status status =
		settings.at_exit ? launch_prepare(&run.launch, operands->at, operands->count)
				 : target_parse(operands->at[0], &run.target);

	if (status == EXIT_DONE)
		status = target_check_options(&run.target, 1);
	if (status == EXIT_DONE && is_same_file(settings.output_path, run.target.path))
		status = fail(EXIT_USAGE,
			      "--output would overwrite the target %s; give it another file",
			      run.target.path);
	/* After the fork, so that a command keeps the standard output that we were given. */
	if (status == EXIT_DONE)
		status = session_with_output(report_on_target, &run);
	launch_wait(&run.launch);
	return launch_judge(&run.launch, status);
}

enum exit_status session_run(const struct question *question)
{
	return session_run_with(question, NULL, NULL);
}
