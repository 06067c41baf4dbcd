/* The calls that have led here. */
#pragma once

#include "arch/arch.h"
#include "protocol/birth_table.h"

struct draft {
	uint32_t *chain; /* where its trace would be */
	uint32_t count;
	bool cut;
	uint32_t calls[RS_TABLE_DEPTH];
};

/* From the caller of the function with this frame on. */
void trace_begin(struct draft *draft, const struct rs_frame_link *link);
/* The name of its trace, or 0. Work in between hides the wait for memory. */
uint32_t trace_end(struct draft *draft);
