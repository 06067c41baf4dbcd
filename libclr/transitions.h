/* The runtime's Frames: where each leads, and which references it holds. */
#pragma once

#include "libclr/formats/arguments.h"
#include "libclr/stack.h"

enum rs_clr_link {
	RS_CLR_LINK_NONE, /* it only marks a place */
	RS_CLR_LINK_CALLER,
	RS_CLR_LINK_UNKNOWN,
};

/* Replaces `caller` by what the Frame says of the code that it interrupted or was called by. */
enum rs_clr_link rs_clr_follow_frame(struct rs_clr *clr, const struct rs_clr_stack *stack,
				     uint64_t frame, struct rs_clr_step *caller);

/* The TransitionBlock of a Frame that holds up a call, or 0. */
uint64_t rs_clr_transition_block(struct rs_clr *clr, uint64_t frame);

/* The references among the arguments of that call, and its MethodDesc or 0. False if they cannot be
 * told. */
bool rs_clr_call_arguments(struct rs_clr *clr, uint64_t frame, uint64_t *method,
			   struct rs_arguments *arguments);
