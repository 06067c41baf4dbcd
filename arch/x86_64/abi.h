/* Facts of the x86-64 Linux ABI. */
#pragma once

#include <stdint.h>

#define RS_ARCH_NAME "x86-64"
#define RS_ELF_MACHINE 62 /* EM_X86_64 */

#define RS_WORD UINT64_C(8)
#define RS_PAGE UINT64_C(4096)
#define RS_HUGE_PAGE (512 * RS_PAGE)

/* .assume.red-zone: code keeps nothing live more than 128 bytes below rsp. Were that false, we
 * would miss a root and report a false leak. */
#define RS_RED_ZONE UINT64_C(128)

/* .assume.aligned: a root in memory lies at a multiple of 8. One in a packed structure is missed,
 * as it is by other conservative scanners. */

/* Unless a program asks for higher ones, addresses leave the bits above these free for tags. */
#define RS_USUAL_ADDRESS_MASK ((UINT64_C(1) << 47) - 1)

/* The stack protector's value lies so far above the register of this name. */
#define RS_CANARY_AT UINT64_C(0x28)
#define RS_THREAD_POINTER_NAME "fs_base"

/* glibc mixes the pointers in a jmp_buf with a guard that lies here in a thread's TCB. */
#define RS_POINTER_GUARD_AT UINT64_C(0x30)
#define RS_MANGLE_TURN 17

static inline uint64_t rs_mangle(uint64_t pointer, uint64_t guard)
{
	return (pointer ^ guard) << RS_MANGLE_TURN | (pointer ^ guard) >> (64 - RS_MANGLE_TURN);
}

static inline uint64_t rs_demangle(uint64_t word, uint64_t guard)
{
	return (word >> RS_MANGLE_TURN | word << (64 - RS_MANGLE_TURN)) ^ guard;
}

/* The code segment selector of 64-bit user mode. */
#define RS_USER_CS 0x33U

/* The line of /proc/PID/status, and the word in it, that tell of a shadow stack. */
#define RS_FEATURES_FIELD "x86_Thread_features"
#define RS_SHADOW_STACK_FEATURE "shstk"

/* The lowest address of a stack that may hold something live. */
static inline uint64_t rs_hot_end(uint64_t sp)
{
	uint64_t aligned = sp & ~(RS_WORD - 1);

	return aligned > RS_RED_ZONE ? aligned - RS_RED_ZONE : 0; /* .assume.red-zone */
}
