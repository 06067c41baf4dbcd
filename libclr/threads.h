/* The threads that a runtime knows. */
#pragma once

#include "libclr/runtime.h"

struct rs_clr_thread {
	uint64_t address; /* of its Thread */
	pid_t own_id;     /* in the process's PID namespace, which need not be the image's */
	const struct rs_thread *captured; /* or NULL */
};

struct rs_clr_threads {
	RS_ARRAY_OF(struct rs_clr_thread);
	bool whole; /* the list could be read to its end */
};

/* Those that have started and not ended. False if memory ran out. */
bool rs_clr_list_threads(struct rs_clr *clr, struct rs_clr_threads *threads);

/* The Thread of one of the image's, or 0. */
uint64_t rs_clr_thread_of(const struct rs_clr_threads *threads, const struct rs_thread *captured);
