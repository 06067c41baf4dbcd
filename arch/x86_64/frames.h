/* Frames that mark a change of stack: the kernel's for a signal, and makecontext's for a fiber. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/range.h"

enum {
	RS_SIGNAL_FRAME_WORDS = 30, /* as far as we read it */
	RS_FIBER_EXIT_BYTES = 16
};

/* Both kinds begin with a return address, and so lie 8 past a multiple of 16. */
static inline uint64_t rs_first_frame_place(uint64_t address)
{
	return rs_align_up(address - 8, 16) + 8;
}

struct rs_signal_frame {
	struct rs_range alternate_stack; /* as it was when the signal came */
	uint64_t interrupted_sp;
	uint64_t interrupted_pc;
	struct rs_range registers; /* where the general ones were saved */
};

/* Cheap, and true of the word after the return address in every signal frame. */
bool rs_signal_frame_may_follow(uint64_t flags);
bool rs_signal_frame_parse(const uint64_t words[RS_SIGNAL_FRAME_WORDS], uint64_t address,
			   struct rs_signal_frame *frame);

/* Whether this is the code to which glibc makes a fiber's function return. */
bool rs_is_fiber_exit(const uint8_t code[RS_FIBER_EXIT_BYTES]);
