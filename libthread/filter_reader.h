/* Both ends of a request for a thread's seccomp filters.
 *
 * The kernel shows them only to the tracer of a stopped thread, and only if that has CAP_SYS_ADMIN
 * and no filter of its own. So another process reads them, in a stop of just that thread. */
#pragma once

#include "libthread/capture.h"
#include "libthread/filters.h"

struct rs_filter_report {
	struct rs_error err; /* RS_OK, or an objection to a fork */
	uint64_t stops, pause_us, restarted_waits, interrupted_waits;
	struct rs_context registers; /* the general ones */
	uint64_t restart_is_forbidden;
	uint64_t programs;
	uint64_t length; /* of the filters that follow */
};

/* Objects if there is nobody to ask. */
int rs_filter_reader_check(const struct rs_filter_reader *reader, struct rs_error *err);

/* Adds the stop to `cost`. Free `filters` after a failure too. RS_EAGAIN: that thread has ended or
 * cannot stop. */
int rs_filter_reader_ask(const struct rs_capture_plan *plan, pid_t tid,
			 struct rs_filter_report *report, struct rs_filters *filters,
			 struct rs_capture_cost *cost, struct rs_error *err);

/* Sets `restart_is_forbidden`, if the process has a filter and that can be read. */
void rs_filter_reader_foresee_restart(const struct rs_capture_plan *plan,
				      struct rs_capture_cost *cost);

/* Answers each request in a child, until `requests` hangs up or has been idle for that long. */
void rs_filter_reader_serve(int requests, int idle_ms);
