/* The records that describe one thread, which several answers begin with. */
#pragma once

#include "analyser/analysis.h"
#include "libheap/runtimes/calls.h"
#include "libscan/stacks.h"

struct rs_thread_report {
	struct rs_answer *answer;
	uint32_t groups; /* of registers to send */
	bool unwind;
	const struct rs_thread *thread;
	struct rs_stacks stacks; /* may be narrowed before they are sent */
	struct rs_frames frames;
	const struct rs_interpreter *interpreter; /* or NULL */
	struct rs_calls calls;                    /* of all threads */
};

/* Fails if the capture lacks the groups asked for. */
int rs_thread_report_begin(struct rs_thread_report *report, struct rs_answer *answer,
			   uint64_t ask_flags, uint64_t groups);

/* Has the frames be sent with the calls that an interpreter runs in them. */
int rs_thread_report_add_calls(struct rs_thread_report *report);

/* Finds the stacks, and the frames if asked, of the image's thread at `index`. */
int rs_thread_report_study(struct rs_thread_report *report, size_t index);

/* Sends the thread, its stacks and its frames. */
int rs_thread_report_send(const struct rs_thread_report *report);

/* The function of a frame, or "". */
const char *rs_thread_report_function(const struct rs_thread_report *report, size_t frame);

void rs_thread_report_free(struct rs_thread_report *report);
