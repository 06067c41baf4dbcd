/* The stacks that a thread has live frames on (docs/internals/roots.md). */
#pragma once

#include "arch/arch.h"
#include "libscan/subject.h"

/* The values are those of enum rootscan_stack_kind. */
enum rs_stack_kind {
	RS_STACK_MAIN,
	RS_STACK_PTHREAD,
	RS_STACK_SIGNAL,
	RS_STACK_FIBER,
	RS_STACK_GIVEN,
};

struct rs_stack {
	struct rs_range live;  /* from the hot end to the cold end; may be empty */
	struct rs_range whole; /* with the dead part; for a fiber, all that it may lie in */
	uint64_t sp;           /* or 0 if that is unknown, and so all of it counts as live */
	enum rs_stack_kind kind;
	bool exact;  /* its bounds are known, not guessed; of a fiber, only its cold end */
	bool capped; /* a fiber whose cold end was not found (.assume.fiber-depth) */
};

enum {
	RS_STACKS_MAX = 8
};

struct rs_stacks {
	struct rs_stack at[RS_STACKS_MAX]; /* the one that the thread runs on first */
	size_t count;
};

struct rs_thread_stacks {
	RS_ARRAY_OF(struct rs_stacks); /* in the order of the image's threads */
};

/* Stacks may overlap: one can be a local array on another. Fails only for lack of memory. */
int rs_stacks_find(struct rs_subject *subject, const struct rs_thread *thread,
		   struct rs_stacks *stacks, struct rs_error *err);

/* Ends the stack that holds `cold_end` there. False if none holds it. */
bool rs_stacks_limit(struct rs_stacks *stacks, uint64_t cold_end);

/* If the thread is on a fiber that lies in `bounds`, these are that fiber's. */
void rs_stacks_bound_fiber(struct rs_stacks *stacks, struct rs_range bounds);

/* Appends the stacks that another capture should copy, since parts of them are missing. If there is
 * none, `found` has those of all threads; otherwise it is empty. */
int rs_stacks_missing(struct rs_subject *subject, struct rs_ranges *missing,
		      struct rs_thread_stacks *found, struct rs_error *err);

/* Takes `rest` up to and including the next signal frame, which may be stale. */
bool rs_next_signal_frame(const struct rs_memory *memory, struct rs_range *rest,
			  struct rs_signal_frame *frame);
