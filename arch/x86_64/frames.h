/* Frames that are known by their shape: the kernel's for a signal, makecontext's for a fiber, and
 * that of exit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/x86_64/context.h"
#include "base/range.h"

enum {
	RS_SIGNAL_FRAME_WORDS = 30, /* as far as we read it */
	RS_SYSCALL_SIZE = 2,
	RS_FIBER_EXIT_BYTES = 16,
	RS_EXIT_CODE_BYTES = 32,
	RS_EXIT_FRAME_SIZE = 16,
	RS_PADDED_CALL_BYTES = 9
};

/* Code by which a frame is known where it has no call frame information. */
#define RS_SIGNAL_RETURN_CODE "\x48\xc7\xc0\x0f\0\0\0\x0f\x05" /* mov $15, %rax; syscall */
#define RS_CLONE_CODE "\x0f\x05\x48\x85\xc0\x7c"               /* syscall; test %rax, %rax; jl */
/* At these the return address is on top of the stack. */
static const char *const rs_frameless_code[] = {
	"\xff\x25",         /* the jump of a PLT entry */
	"\xf3\x0f\x1e\xfa", /* endbr64 */
	"\x55\x48\x89\xe5", /* push %rbp; mov %rsp, %rbp */
	"\xc3",             /* ret */
};

/* A thread that never runs the program's code, as io_uring's workers. Its other registers are a
 * copy of its creator's, so it owns nothing that they point to. */
static inline bool rs_is_kernel_worker(const struct rs_context *context)
{
	return !context->partial && context->general.rsp == 0;
}

/* Both kinds begin with a return address, and so lie 8 past a multiple of 16. */
static inline uint64_t rs_first_frame_place(uint64_t address)
{
	return rs_align_up(address - 8, 16) + 8;
}

struct rs_signal_frame {
	struct rs_range alternate_stack; /* as it was when the signal came */
	uint64_t interrupted_sp;
	uint64_t interrupted_pc;
	struct rs_range registers; /* where the general ones were saved */
};

/* Cheap, and true of the word after the return address in every signal frame. */
static inline bool rs_signal_frame_may_follow(uint64_t flags)
{
	const uint64_t sometimes = 1;  /* UC_FP_XSTATE */
	const uint64_t always = 2 | 4; /* UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS */

	return (flags & ~sometimes) == always;
}

bool rs_signal_frame_parse(const uint64_t words[RS_SIGNAL_FRAME_WORDS], uint64_t address,
			   struct rs_signal_frame *frame);

/* Whether this is the code to which glibc makes a fiber's function return. */
bool rs_is_fiber_exit(const uint8_t code[RS_FIBER_EXIT_BYTES]);

/* If the code before `return_address` is that of glibc's exit or quick_exit, gives the address of
 * its list of handlers; else 0. */
uint64_t rs_exit_handlers_in(const uint8_t code[RS_EXIT_CODE_BYTES], uint64_t return_address);

/* Whether the code before a return address only moves the stack by a word, and calls. */
bool rs_is_padded_call(const uint8_t code[RS_PADDED_CALL_BYTES]);
