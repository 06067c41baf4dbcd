/* What speaks against a fork (docs/internals/capture.md). Each objection is RS_EUNSUPPORTED, with a
 * message that follows "copied instead of forking: ". */
#pragma once

#include "arch/arch.h"
#include "libthread/fork_room.h"
#include "libthread/proc.h"
#include "libthread/space.h"

#define rs_fork_object(err, ...) rs_fail(err, RS_EUNSUPPORTED, __VA_ARGS__)

struct rs_fork_survey {
	struct rs_ranges unforked; /* shared, or marked so that a child does not get them */
	uint64_t private_bytes;
	struct rs_fork_room room;
};

/* Judges a process while it runs. */
int rs_fork_survey(struct rs_fork_survey *survey, const struct rs_space *space,
		   struct rs_error *err);

/* Its two parts: all but smaps, which takes a walk of the page tables; and one line of that. */
int rs_fork_survey_status(struct rs_fork_survey *survey, const struct rs_space *space,
			  struct rs_error *err);
int rs_fork_check_details(struct rs_cursor line, struct rs_error *err);

/* Judges a thread by its status file. */
int rs_fork_check_status(const struct rs_proc_text *status, struct rs_error *err);

/* Whether the stopped thread `tid` can make a system call unharmed, seccomp aside. */
int rs_fork_check_thread(const struct rs_proc_text *status, pid_t tid, struct rs_error *err);

/* Whether a child of that thread would be born into the namespaces that it is in itself. */
int rs_fork_check_namespaces(int dir, struct rs_error *err);

/* Whether frames from that address up lie in unused stack of the thread's own, with room for a
 * signal below. */
int rs_fork_check_stack(const struct rs_space *space, const struct rs_context *registers,
			uint64_t frames, struct rs_error *err);
