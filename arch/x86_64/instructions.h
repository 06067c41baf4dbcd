/* What an instruction does to the integer registers and to the flow of control. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	RS_LONGEST_INSTRUCTION = 15,
	RS_NO_REGISTER = -1
};

enum rs_action {
	RS_DO_OTHER, /* it changes `to`, if it has that, and `clobbered` */
	RS_DO_MOVE,  /* and widen */
	RS_DO_ADDRESS,
	RS_DO_ADD,
	RS_DO_SUBTRACT,
	RS_DO_MULTIPLY,
	RS_DO_MASK, /* and, or */
	RS_DO_COMPARE,
	RS_DO_PUSH,
	RS_DO_POP,
	RS_DO_LEAVE,
	RS_DO_CALL, /* these three go to `from` */
	RS_DO_JUMP,
	RS_DO_BRANCH,
	RS_DO_RETURN,
};

enum rs_place_kind {
	RS_IN_NOTHING,
	RS_IN_CODE, /* it is `number` */
	RS_IN_REGISTER,
	RS_IN_MEMORY, /* at base + index * scale + number */
};

struct rs_place {
	enum rs_place_kind kind;
	int base; /* or the register itself */
	int index;
	unsigned scale;
	uint64_t number;
};

struct rs_instruction {
	enum rs_action action;
	size_t length;
	unsigned width; /* of `from`, in bytes */
	struct rs_place to;
	struct rs_place from;
	uint32_t clobbered; /* a bit for each register */
};

/* False for one that traps, is cut off, or that compilers do not write. */
bool rs_instruction_decode(const uint8_t *code, size_t size, uint64_t address,
			   struct rs_instruction *instruction);
