/* CoreCLR on this CPU. Its code has the unwind codes of Windows x64 on Linux too. */
#pragma once

#include "arch/x86_64/integers.h"
#include "base/range.h"

enum {
	RS_R2R_MACHINE = 0x8664 ^ 0x7b79, /* of a ReadyToRun image for Linux */
	/* A TransitionBlock: rdi, rsi, rdx, rcx, r8 and r9, six callee-saved registers, the return
	 * address, and then the arguments on the stack. */
	RS_TRANSITION_REGISTERS = 6,
	RS_TRANSITION_STACK = 104,
	RS_CALL_ALIGNMENT = 16, /* of SP */
	RS_LONGEST_CALL = 7     /* without its prefix */
};

/* The contract's names for rs_callee_saved. */
#define RS_CLR_SAVED_NAMES(row) \
	row("Rbx"), row("Rbp"), row("R12"), row("R13"), row("R14"), row("R15")

/* Where a Windows x64 CONTEXT has a register, by the processor's number. rip follows r15. */
static inline uint64_t rs_clr_context_slot(uint64_t context, unsigned number)
{
	return context + 0x78 + number * sizeof context;
}

/* A method's body, or one of its funclets. */
struct rs_clr_function {
	struct rs_range range;
	uint64_t method_start;
	uint64_t unwind_info;
	/* Reads all of it, or counts a fault. */
	bool (*copy)(void *source, uint64_t address, void *into, size_t length);
	void *source;
	uint64_t *faults; /* an epilog that needs an unknown register is one too */
};

/* Undoes a frame of the function, until the return address is on top of its stack. */
bool rs_clr_pop_frame(const struct rs_clr_function *code, struct rs_activation *frame);

/* Whether a call instruction ends with the last of these bytes. */
bool rs_ends_with_call(const uint8_t code[RS_LONGEST_CALL]);
