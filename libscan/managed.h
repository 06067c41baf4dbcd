/* Code that a runtime describes itself, and not in an ELF file. */
#pragma once

#include "arch/arch.h"

struct rs_managed_name {
	const char *function;
	uint64_t start;
	const char *file; /* in which the code was compiled, or "" */
	uint64_t file_base;
};

struct rs_managed_code {
	/* Turns a frame into its caller. False if the code is not the runtime's. */
	bool (*step)(struct rs_managed_code *self, struct rs_activation *frame);
	bool (*name)(struct rs_managed_code *self, uint64_t address, struct rs_managed_name *name);
};
