/* What births.cc writes for each allocation, followed by BIRTH_STACK bytes of its stack. */
#pragma once

#include <stdint.h>

enum {
	BIRTH_REGISTERS = 8, /* the instruction and stack pointers, and those that a callee saves */
	BIRTH_STACK = 16384
};

struct reported_birth {
	uint64_t registers[BIRTH_REGISTERS];
	uint64_t hidden_address; /* with all bits inverted */
	uint64_t size;
};
