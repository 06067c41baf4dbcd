/* The integer registers, by the processor's numbers, and those that a frame keeps for its caller.
 */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/ucontext.h>

#include "arch/x86_64/context.h"

enum {
	RS_RESULT_REGISTER = 0,
	RS_STACK_REGISTER = 4,
	RS_FRAME_REGISTER = 5,
	RS_INTEGERS = 16,
	RS_CALLEE_SAVED = 6
};

/* A bit for each register. */
#define RS_CALLER_SAVED 0xfc7U
#define RS_ARGUMENT_REGISTERS 0x3c6U

static inline int rs_argument_register(unsigned index)
{
	return (const int[]){ 7, 6, 2, 1, 8, 9 }[index];
}

#define RS_INTEGER(member, NAME, number)                                            \
	{                                                                           \
		.name = #member, number, offsetof(struct user_regs_struct, member), \
		RS_IN_UCONTEXT(NAME)                                                \
	}
#define RS_IN_UCONTEXT(NAME) offsetof(ucontext_t, uc_mcontext.gregs[REG_##NAME])
#define RS_PC_IN_UCONTEXT RS_IN_UCONTEXT(RIP)

static const struct rs_integer {
	char name[4];
	uint8_t dwarf; /* its number there, which is below RS_INTEGERS too */
	uint8_t in_general, in_ucontext;
} rs_integers[RS_INTEGERS] = {
	RS_INTEGER(rax, RAX, 0),  RS_INTEGER(rcx, RCX, 2),  RS_INTEGER(rdx, RDX, 1),
	RS_INTEGER(rbx, RBX, 3),  RS_INTEGER(rsp, RSP, 7),  RS_INTEGER(rbp, RBP, 6),
	RS_INTEGER(rsi, RSI, 4),  RS_INTEGER(rdi, RDI, 5),  RS_INTEGER(r8, R8, 8),
	RS_INTEGER(r9, R9, 9),    RS_INTEGER(r10, R10, 10), RS_INTEGER(r11, R11, 11),
	RS_INTEGER(r12, R12, 12), RS_INTEGER(r13, R13, 13), RS_INTEGER(r14, R14, 14),
	RS_INTEGER(r15, R15, 15),
};

/* The numbers of rbx, rbp and r12 to r15. */
static const uint8_t rs_callee_saved[RS_CALLEE_SAVED] = { 3, RS_FRAME_REGISTER, 12, 13, 14, 15 };

/* A register's index among those; -1 for any other. */
static inline int rs_saved_index(unsigned number)
{
	int index = RS_CALLEE_SAVED - 1;

	while (index >= 0 && rs_callee_saved[index] != number)
		index--;
	return index;
}

static inline uint64_t rs_integer_value(const struct rs_context *context, size_t number)
{
	uint64_t value;

	memcpy(&value, (const char *)&context->general + rs_integers[number].in_general,
	       sizeof value);
	return value;
}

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
