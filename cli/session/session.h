/* What commands share: connecting, capturing the target, and reading an answer. */
#pragma once

#include "cli/arguments/settings.h"
#include "cli/output/status.h"
#include "cli/session/launch.h"
#include "cli/session/target.h"

#define STATE(name) ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_##name)

/* A question to the library, and how its answer is shown. */
struct question {
	/* Returns what the rootscan_ask function does. */
	int (*ask)(struct rootscan_client *client);
	void (*show)(const struct rootscan_record *record, void *view);
	void *view;
	/* If set, the first runs before anything is stopped, and the second after the summary. */
	enum exit_status (*prepare)(struct rootscan_client *client);
	enum exit_status (*conclude)(struct rootscan_client *client);
};

/* As rootscan_next(), but waits for the record, and shows progress meanwhile. */
int session_next(struct rootscan_client *client, const struct rootscan_record **record);

/* Once `fd` is readable, waits for the daemon end with ROOTSCAN_EAGAIN: a failure without a
 * message, after which the client can only be closed. */
void session_abandon_on(int fd);
/* The library's code for the last failure that session_outcome() has reported since the last
 * connection; or 0. */
int session_failure(void);
/* As rootscan_capture(), with the options that the settings ask for. */
int session_capture(struct rootscan_client *client, pid_t pid);
/* As rootscan_open(), with the options that the settings ask for beside `flags`. */
int session_open(struct rootscan_client *client, int fd, uint64_t flags);

/* The text of all suppression files, or NULL. Known once a client is connected. */
const char *session_rules(void);

/* For RS_CLEANUP. */
static inline void session_close(struct rootscan_client **client)
{
	rootscan_close(*client);
}

/* For when standard output has no place for the report: tells stderr why that is incomplete. */
void session_warn_of(const struct rootscan_note *note);

/* Each of these reports its own failure. */

/* The exit status for what a function of the library returned. */
enum exit_status session_outcome(const struct rootscan_client *client, int rc);
/* A file gets a private daemon unless --socket names one. The first call also reads the files of
 * --suppressions, which only a client can check. Close `*client` whatever the outcome. */
enum exit_status session_connect(const struct target *target, struct rootscan_client **client);
/* Gives the client an image: it captures a process, or opens a file. */
enum exit_status session_image(struct rootscan_client *client, const struct target *target);
/* Holds the process until rootscan_resume(). */
enum exit_status session_suspend(struct rootscan_client *client, pid_t pid);
/* Gives EXIT_INCOMPLETE if the summary says so. */
enum exit_status session_answer(struct rootscan_client *client, const struct question *question);

/* Has `report` write to the file of --output, if there is one. */
enum exit_status session_with_output(enum exit_status (*report)(void *context), void *context);

/* All of it, for a command with one question about its first operand. */
enum exit_status session_run(const struct question *question);
/* The same, but `work` captures, asks and concludes. */
typedef enum exit_status session_work(struct rootscan_client *client, struct launch *launch,
				      void *context);
enum exit_status session_run_with(const struct question *question, session_work *work,
				  void *context);
