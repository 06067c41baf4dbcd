/* A thread's registers, as the kernel gives them and by name. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>

#include "base/cursor.h"

/* The values are those of enum rootscan_register_group. */
enum rs_register_group {
	RS_GROUP_CONTROL = 1 << 0, /* rip, rsp, eflags, cs, ss */
	RS_GROUP_INTEGER = 1 << 1, /* rax to r15 without rsp, and orig_rax */
	RS_GROUP_SEGMENT = 1 << 2, /* ds, es, fs, gs, fs_base, gs_base */
	RS_GROUP_FLOAT = 1 << 3,   /* x87 and SSE */
	RS_GROUP_AVX = 1 << 4,
	RS_GROUP_AVX512 = 1 << 5,
	RS_GROUP_DEBUG = 1 << 6,
};

enum {
	RS_GROUPS_GENERAL = RS_GROUP_CONTROL | RS_GROUP_INTEGER | RS_GROUP_SEGMENT,
	RS_GROUPS_VECTOR = RS_GROUP_FLOAT | RS_GROUP_AVX | RS_GROUP_AVX512,
	RS_GROUPS_ALL = RS_GROUPS_GENERAL | RS_GROUPS_VECTOR | RS_GROUP_DEBUG,
	RS_VECTORS_COMPONENTS = 32,
	RS_REGISTERS_MAX = 128,
};

/* Where each state component lies in a standard-format XSAVE area; 0 if the CPU has none. */
struct rs_vector_layout {
	uint32_t offset[RS_VECTORS_COMPONENTS];
	uint32_t size[RS_VECTORS_COMPONENTS];
	uint32_t useful_size; /* of the area's head that holds every register we read */
};

struct rs_context {
	uint32_t groups; /* those that were captured */
	/* Set for a thread that did not stop: of `general`, only rip, rsp, orig_rax and the six
	 * arguments of a system call are known. */
	uint32_t partial;
	struct user_regs_struct general;
	const uint8_t *vectors; /* an XSAVE area, or a 512-byte FXSAVE area; not owned */
	uint32_t vectors_size;
	uint64_t debug[8];
};

static inline uint64_t rs_pc(const struct rs_context *context)
{
	return context->general.rip;
}

static inline void rs_set_pc(struct rs_context *context, uint64_t pc)
{
	context->general.rip = pc;
}

static inline uint64_t rs_sp(const struct rs_context *context)
{
	return context->general.rsp;
}

static inline uint64_t rs_thread_pointer(const struct rs_context *context)
{
	return context->general.fs_base;
}

/* The number of the system call that the thread is in; negative if none. */
static inline int64_t rs_call_number(const struct rs_context *context)
{
	return (int64_t)context->general.orig_rax;
}

/* What that call has, or the next would have, as argument 0 to 5. */
static inline uint64_t rs_call_argument(const struct rs_context *context, size_t index)
{
	const struct user_regs_struct *r = &context->general;

	return (const uint64_t[]){ r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 }[index];
}

/* What that call has returned, and where PTRACE_POKEUSER changes it. */
static inline int64_t rs_call_result(const struct rs_context *context)
{
	return (int64_t)context->general.rax;
}
#define RS_CALL_RESULT_AT offsetof(struct user, regs.rax)

/* Where PTRACE_PEEKUSER finds `debug`, and a bit for each but dr4 and dr5, which are aliases. */
#define RS_DEBUG_REGISTERS_AT offsetof(struct user, u_debugreg)
#define RS_DEBUG_REGISTERS 0xcfU

/* From what /proc/PID/syscall shows: the call's number, its six arguments, sp and pc. */
struct rs_context rs_context_of_call(const uint64_t words[9]);

/* The words in which a thread tells of itself: rip, rsp, the callee-saved registers, fs_base. */
#define RS_OWN_WORDS 9
#define RS_SAVE_OWN_REGISTERS(words)                                                           \
	__asm__ volatile(                                                                      \
		"lea 0(%%rip), %%rax; mov %%rax, 0(%1); mov %%rsp, 8(%1)\n"                    \
		"mov %%rbx, 16(%1); mov %%rbp, 24(%1); mov %%r12, 32(%1); mov %%r13, 40(%1)\n" \
		"mov %%r14, 48(%1); mov %%r15, 56(%1); mov %%fs:0, %%rax; mov %%rax, 64(%1)"   \
		: "=m"(words)                                                                  \
		: "D"(words)                                                                   \
		: "rax")
struct rs_context rs_context_of_own(const uint64_t words[RS_OWN_WORDS]);

/* The integer registers come first in `general`, and there are so many. */
#define RS_INTEGER_WORDS (offsetof(struct user_regs_struct, orig_rax) / sizeof(uint64_t))

/* Laid out as struct rootscan_register. */
struct rs_register {
	char name[16];
	uint32_t group;
	uint32_t bits;
	uint64_t value[8]; /* the least significant word first */
};

/* This machine's layout, from CPUID: AMD's and Intel's differ. */
void rs_vector_layout_of_cpu(struct rs_vector_layout *layout);

/* Lists the known registers of `groups` and returns how many. A vector register appears once, at
 * the greatest width that `groups` and the CPU give it: xmm0, ymm0 or zmm0. */
size_t rs_context_registers(const struct rs_context *context, const struct rs_vector_layout *layout,
			    uint32_t groups, struct rs_register out[RS_REGISTERS_MAX]);

enum {
	RS_VECTORS_LEAST = sizeof(struct user_fpregs_struct), /* x87 and SSE alone: NT_PRFPREG */
	RS_VECTORS_PORTABLE_SIZE = 2688,
	RS_NT_VECTORS = 0x202,      /* NT_X86_XSTATE */
	RS_NT_VECTOR_LAYOUT = 0x205 /* NT_X86_XSAVE_LAYOUT, from Linux 6.12 */
};

/* Writes the vector state at Intel's offsets, which every debugger reads. Gives its size, or 0. */
size_t rs_vectors_make_portable(const struct rs_context *context,
				const struct rs_vector_layout *layout,
				uint8_t area[RS_VECTORS_PORTABLE_SIZE]);

/* From a note of type RS_NT_VECTOR_LAYOUT. */
void rs_vector_layout_read(struct rs_cursor in, struct rs_vector_layout *layout);

/* For a core file that does not state its layout: by the area's size and components. */
void rs_vector_layout_guess(const uint8_t *area, size_t size, struct rs_vector_layout *layout);
