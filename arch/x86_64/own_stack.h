/* For code that runs inside a process, and looks at its own stack. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/ucontext.h>

/* Numbers in call frame information. */
enum {
	RS_CFI_FP = 6,
	RS_CFI_SP = 7,
	RS_CFI_RETURN = 16
};

/* Where a signal's frame has these, from the stack pointer at its handler's return. */
#define RS_INTERRUPTED_FP offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP])
#define RS_INTERRUPTED_SP offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])
#define RS_INTERRUPTED_PC offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])

/* Ends a declaration whose symbol the C library's headers declare in another way. */
#define RS_LINKED_AS(name) __asm__(name)

/* What __builtin_frame_address(0) points to. The caller's stack pointer is its end. */
struct rs_frame_link {
	uint64_t fp;
	uint64_t returns_to;
};

/* Leaves errno alone, and passes by whoever has replaced the C library's function. */
static inline long rs_raw_call(long number, const long arguments[6])
{
	register long fourth __asm__("r10") = arguments[3];
	register long fifth __asm__("r8") = arguments[4];
	register long sixth __asm__("r9") = arguments[5];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
			   "r"(fifth), "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}

/* The body of a naked `void *f(void *result, size_t bytes)`. It gives `result`, having zeroed that
 * much of the stack below its return address, a multiple of 64, and the scratch registers. */
#define RS_WIPE_AND_RETURN()                       \
	__asm__("mov %rdi, %rax\n"                 \
		"neg %rsi\n"                       \
		"pxor %xmm0, %xmm0\n"              \
		"movq $0, -8(%rsp)\n"              \
		"1: movups %xmm0, -8(%rsp,%rsi)\n" \
		"movups %xmm0, 8(%rsp,%rsi)\n"     \
		"movups %xmm0, 24(%rsp,%rsi)\n"    \
		"movups %xmm0, 40(%rsp,%rsi)\n"    \
		"add $64, %rsi\n"                  \
		"jnz 1b\n"                         \
		"xor %ecx, %ecx\n"                 \
		"xor %edx, %edx\n"                 \
		"xor %edi, %edi\n"                 \
		"xor %r8d, %r8d\n"                 \
		"xor %r9d, %r9d\n"                 \
		"xor %r10d, %r10d\n"               \
		"xor %r11d, %r11d\n"               \
		"ret")
