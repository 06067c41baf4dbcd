/* Where a uprobe is cheap and safe, and what it finds in the registers there. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/x86_64/context.h"
#include "arch/x86_64/instructions.h"

#define RS_BREAKPOINT 0xcc
#define RS_PROBED_SP_AT offsetof(struct user_regs_struct, rsp) /* struct pt_regs begins alike */

/* The values that a probe may want of a call. */
enum rs_call_value {
	RS_ARGUMENT_0,
	RS_ARGUMENT_1,
	RS_ARGUMENT_2,
	RS_RETURNED,
	RS_FIRST_KEPT, /* the registers that a function keeps for its caller */
	RS_KEPT_COUNT = 6,
	RS_CALL_VALUES = RS_FIRST_KEPT + RS_KEPT_COUNT
};

enum {
	RS_ALL_KEPT = ((1 << RS_KEPT_COUNT) - 1) << RS_FIRST_KEPT,
	RS_CALL_BYTES = 7,    /* that rs_follows_call() reads */
	RS_LANDING_BYTES = 64 /* that rs_landing_find() reads */
};

/* The instruction that is probed for the sake of an earlier one. All between runs straight through,
 * stores nothing, and leaves the stack pointer alone. */
struct rs_landing {
	uint8_t distance;
	bool stepped; /* the kernel cannot emulate it, which costs several times more */
	uint8_t at[RS_CALL_VALUES]; /* where the probe's registers have each value that was needed
				     */
};

/* `needed` has a bit for each enum rs_call_value. It never lands on a no-op: newer kernels turn a
 * long one into a call of their own code, which overwrites the red zone and makes a system call.
 * False if there is nothing else, or nothing that is safe under a shadow stack. */
bool rs_landing_find(const uint8_t code[RS_LANDING_BYTES], unsigned needed, bool shadow_stack,
		     struct rs_landing *landing);

/* Whether those bytes, which precede an address, can end a call. */
bool rs_follows_call(const uint8_t before[RS_CALL_BYTES]);

/* Of a thread at a function's first instruction. Its other registers are zero. */
struct rs_context rs_context_of_entry(uint64_t pc, uint64_t sp, const uint64_t kept[RS_KEPT_COUNT]);

/* These do nothing. They begin with an instruction of each kind, so that a probe can be timed. */
void rs_specimen_emulated(void);
void rs_specimen_stepped(void);
