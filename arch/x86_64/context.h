/* A thread's registers, as the kernel gives them and by name. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>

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
	RS_XSAVE_COMPONENTS = 32,
	RS_REGISTERS_MAX = 128,
};

/* Where each state component lies in a standard-format XSAVE area; 0 if the CPU has none. */
struct rs_xsave_layout {
	uint32_t offset[RS_XSAVE_COMPONENTS];
	uint32_t size[RS_XSAVE_COMPONENTS];
	uint32_t useful_size; /* of the area's head that holds every register we read */
};

struct rs_context {
	uint32_t groups; /* those that were captured */
	/* Set for a thread that did not stop: of `general`, only rip, rsp, orig_rax and the six
	 * arguments of a system call are known. */
	uint32_t partial;
	struct user_regs_struct general;
	const uint8_t *xsave; /* an XSAVE area, or a 512-byte FXSAVE area; not owned */
	uint32_t xsave_size;
	uint64_t debug[8];
};

static inline uint64_t rs_pc(const struct rs_context *context)
{
	return context->general.rip;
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
void rs_xsave_layout_of_cpu(struct rs_xsave_layout *layout);

/* Lists the known registers of `groups` and returns how many. A vector register appears once, at
 * the greatest width that `groups` and the CPU give it: xmm0, ymm0 or zmm0. */
size_t rs_context_registers(const struct rs_context *context, const struct rs_xsave_layout *layout,
			    uint32_t groups, struct rs_register out[RS_REGISTERS_MAX]);

enum {
	RS_XSAVE_PORTABLE_SIZE = 2688
};

/* Writes the vector state at Intel's offsets, which every debugger reads. Gives its size, or 0. */
size_t rs_xsave_make_portable(const struct rs_context *context,
			      const struct rs_xsave_layout *layout,
			      uint8_t area[RS_XSAVE_PORTABLE_SIZE]);

/* For a core file that does not state its layout: by the area's size and components. */
void rs_xsave_layout_guess(const uint8_t *area, size_t size, struct rs_xsave_layout *layout);
