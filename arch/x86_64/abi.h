/* Facts of the x86-64 Linux ABI. */
#pragma once

#include <stdint.h>

#define RS_WORD UINT64_C(8)
#define RS_PAGE UINT64_C(4096)
#define RS_HUGE_PAGE (512 * RS_PAGE)

/* .assume.red-zone: code keeps nothing live more than 128 bytes below rsp. Were that false, we
 * would miss a root and report a false leak. */
#define RS_RED_ZONE UINT64_C(128)

/* .assume.aligned: a pointer in memory lies at a multiple of 8. One in a packed structure is
 * missed, as it is by other conservative scanners. */

/* The code segment selector of 64-bit user mode. */
#define RS_USER_CS 0x33U

/* The lowest address of a stack that may hold something live. */
static inline uint64_t rs_hot_end(uint64_t sp)
{
	uint64_t aligned = sp & ~(RS_WORD - 1);

	return aligned > RS_RED_ZONE ? aligned - RS_RED_ZONE : 0; /* .assume.red-zone */
}
