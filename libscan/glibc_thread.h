/* The part of glibc's struct pthread that is alike from 2.28 to 2.43. */
#pragma once

#include <stdint.h>

#define RS_GLIBC_ALIGNMENT UINT64_C(64)

#define RS_GLIBC_THREADED_AT UINT64_C(24) /* multiple_threads */
#define RS_GLIBC_LINKS_AT UINT64_C(704)   /* to the next on its list, and the previous */
#define RS_GLIBC_TID_AT UINT64_C(720)
#define RS_GLIBC_STATE_AT UINT64_C(776) /* cancelhandling */
#define RS_GLIBC_KEYS_AT UINT64_C(784)
#define RS_GLIBC_KEY_TABLES_AT UINT64_C(1296) /* the first points at those keys */
#define RS_GLIBC_STARTING_AT UINT64_C(1564)   /* setxid_futex: negative until the thread runs */
/* From here on the fields lie a word further up before 2.30, so each of these spans both places. */
#define RS_GLIBC_RESULT_AT UINT64_C(1576)
#define RS_GLIBC_START_AT UINT64_C(1592) /* the start routine and its argument */
#define RS_GLIBC_KNOWN_SIZE UINT64_C(1616)
/* From 2.32 to 2.35, the signal mask here is mostly a copy of what lay on the creator's stack. The
 * buffers that follow it are freed when the thread ends. */
#define RS_GLIBC_SCRATCH_AT UINT64_C(2288)
#define RS_GLIBC_SCRATCH_END UINT64_C(2440)

/* Bits of the state. */
#define RS_GLIBC_EXITING 0x10U
#define RS_GLIBC_TERMINATED 0x20U
