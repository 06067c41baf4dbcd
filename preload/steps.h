/* How to get from a frame to its caller's, by the call frame information of a loaded module. */
#pragma once

#include <stdint.h>

/* What gives the frame's end, which is its caller's stack pointer. */
enum step_kind {
	STEP_UNKNOWN,
	STEP_OUTERMOST,
	STEP_SIGNAL,
	STEP_BY_SP,     /* the stack pointer and `end` */
	STEP_BY_FP,     /* the frame pointer and `end` */
	STEP_REALIGNED, /* the word at that place */
};

/* Where the caller's frame pointer is. */
enum fp_place {
	FP_UNCHANGED,
	FP_LOST,
	FP_BY_END, /* at `fp` from the frame's end */
	FP_BY_FP,  /* at `fp` from the frame pointer */
};

struct step {
	int32_t end;
	int16_t fp;
	uint8_t kind;
	uint8_t fp_place;
};

/* For the instruction at `pc`. `index` is its module's .eh_frame_hdr. */
struct step step_at(const uint8_t *index, uint64_t pc);
