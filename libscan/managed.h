/* Code that a runtime describes itself, and not in an ELF file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* rbx, rbp and r12 to r15. */
enum {
	RS_CALLEE_SAVED = 6
};
extern const char *const rs_callee_saved_names[RS_CALLEE_SAVED];

struct rs_saved {
	bool known;
	uint64_t value;
	uint64_t saved_at; /* or 0 if it is still in the register */
};

/* What one frame needs to go on. */
struct rs_activation {
	uint64_t pc;
	uint64_t sp;
	bool interrupted; /* `pc` is no return address */
	struct rs_saved registers[RS_CALLEE_SAVED];
};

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
