/* The processes of a service, as --children, --cgroup, --unit or --marked choose them. */
#pragma once

#include "cli/session/processes.h"
#include "rootscan.h"

enum member_fate {
	MEMBER_WAITING,
	MEMBER_CHECKED,
	MEMBER_ENDED,
	MEMBER_DENIED,
	MEMBER_UNREADABLE
};

struct member {
	struct listed_process listed;
	char *program;
	ino_t program_file; /* 0 if unknown */
	char *command;
	char *mark;         /* with --marked; otherwise NULL */
	bool is_worker;     /* its parent is a member, and runs the same program */
	uint64_t pss_bytes; /* 0 if unknown */

	enum member_fate fate;
	bool was_whole; /* in a watch: it is a gap now, and once was checked in full */
	char *trouble;  /* why it is not checked, or not in full; or NULL */
	struct rootscan_summary figures; /* once checked; without its texts */
};

struct members {
	RS_ARRAY_OF(struct member); /* the oldest first */
};

/* Whether the options ask for a running service. */
bool service_is_wanted(void);
/* These report their own failure. */
enum exit_status service_check_options(void);
/* Gives the process of --children, or 0. */
enum exit_status service_find_head(pid_t *head);
/* There may be none. */
enum exit_status members_find(struct members *members, pid_t head);
enum exit_status members_refuse_none(pid_t head);
void members_free(struct members *members);

/* The unit, the group or the first process. It lasts as long as the members. */
const char *service_name(const struct members *members, pid_t head);
/* One that has executed another program is no longer what was chosen and measured. */
bool member_runs(const struct member *member);
/* The last part of its program's path, or else its name. */
const char *member_program_name(const struct member *member);
struct rootscan_process member_record(const struct member *member);
