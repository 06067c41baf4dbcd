/* The C library's record of a thread, at which the thread pointer (fs_base) points. */
#pragma once

#include "libimage/memory.h"

/* glibc's struct pthread has about 2,300 bytes, and musl's 200. */
#define RS_DESCRIPTOR_SIZE UINT64_C(2304)

/* .assume.tcb: the x86-64 TLS ABI makes the first word point to itself. */
bool rs_is_descriptor(const struct rs_memory *memory, uint64_t address);

/* The block that holds the thread's stack, its static TLS and the descriptor, with any guard.
 * Empty if the descriptor names none, as a main thread's does not. */
struct rs_range rs_descriptor_stack_block(const struct rs_memory *memory, uint64_t descriptor);
