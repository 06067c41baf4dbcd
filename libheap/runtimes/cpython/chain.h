/* The frames that a thread state is running. This needs no heap. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

struct rs_py_running {
	uint64_t frame;
	uint64_t anchor; /* an address in the native frame of the loop that runs it */
};

struct rs_py_chain {
	RS_ARRAY_OF(struct rs_py_running); /* innermost first */
	uint64_t words_read; /* for all threads; limited, which ends a walk in a circle */
	bool failed;         /* for lack of memory */
};

/* Replaces `chain`. A frame that is being entered or left may be missing. */
void rs_py_chain_read(const struct rs_py *py, uint64_t thread_state, struct rs_py_chain *chain);

/* Fills `tids` for rs_py_tid_of(). False if memory ran out. */
bool rs_py_map_tids(const struct rs_threads *threads, struct rs_map *tids);
/* 0 if its thread is not among those. */
pid_t rs_py_tid_of(const struct rs_py *py, const struct rs_map *tids, uint64_t thread_state);

/* Since 3.14 a frame's references have tags, and some are integers. Gives the object, or 0. */
static inline uint64_t rs_py_untag(uint64_t reference)
{
	return (reference & 3) == 3 ? 0 : reference & ~UINT64_C(3);
}
