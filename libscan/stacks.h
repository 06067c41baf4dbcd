/* The stacks that a thread has live frames on. */
#pragma once

#include "base/error.h"
#include "libimage/image.h"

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
	struct rs_range whole; /* with the dead part; the same as `live` where that is unknown */
	enum rs_stack_kind kind;
};

enum {
	RS_STACKS_MAX = 6
};

struct rs_stacks {
	struct rs_stack at[RS_STACKS_MAX]; /* the one that the thread runs on first */
	size_t count;
};

/* The stack that a thread was born with, whole. Empty if that cannot be told. */
struct rs_stack rs_stack_home(const struct rs_image *image, const struct rs_thread *thread);

void rs_stacks_find(const struct rs_image *image, const struct rs_thread *thread,
		    struct rs_stacks *stacks);

/* Ends the stack that holds `cold_end` there. False if none holds it. */
bool rs_stacks_limit(struct rs_stacks *stacks, uint64_t cold_end);

/* Appends the parts of all threads' stacks that another capture should copy. */
int rs_stacks_missing(const struct rs_image *image, struct rs_ranges *missing,
		      struct rs_error *err);
