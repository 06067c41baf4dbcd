/* Works out where in a frame a DWARF expression puts a variable. libdw only decodes them. */
#pragma once

#include "arch/arch.h"
#include "libheap/types/scopes.h"

/* What is known of one frame. */
struct rs_frame_state {
	const struct rs_heap *heap;
	struct rs_saved registers[RS_INTEGERS]; /* by DWARF's numbers */
	uint64_t cfa;                           /* the caller's stack pointer, or 0 */
	struct rs_expression frame_base;
};

/* A part of a variable: all of it, unless the compiler split it up. */
struct rs_piece {
	uint64_t offset; /* in the variable */
	uint64_t size;
	uint64_t address; /* in memory, as a saved register is; or 0 */
	uint64_t value;   /* without an address */
	bool known;
};

/* Goes through them: `while (rs_piece_next(&walk))`. Begins as zeroes but for the first three. */
struct rs_piece_walk {
	const struct rs_frame_state *frame;
	struct rs_expression rest;
	uint64_t size; /* of the variable */
	struct rs_piece piece;
};

bool rs_piece_next(struct rs_piece_walk *walk);
