/* musl's TCB of a thread, its struct pthread. */
#pragma once

#include <sys/types.h>

#include "libimage/memory.h"
#include "libscan/life.h"

#define RS_MUSL_THREAD_SIZE UINT64_C(200)

struct rs_musl_thread {
	uint64_t address;
	pid_t tid;
	/* With its TLS, TCB and keys, unless the program supplied a stack too small for
	 * those. Empty for the first thread. */
	struct rs_range stack;
	struct rs_range mapping; /* what musl mapped for the thread, if anything */
	uint64_t keys;           /* the table of their values, or 0 */
	uint64_t next;           /* on the ring of the threads that run */
	struct rs_life life;
};

/* False if no TCB of musl's is at `address`. */
bool rs_musl_thread_read(const struct rs_memory *memory, uint64_t address,
			 struct rs_musl_thread *thread);

/* `most` is what the TLS of all modules together could take. */
struct rs_range rs_musl_thread_static_tls(const struct rs_memory *memory,
					  const struct rs_musl_thread *thread, uint64_t most);

/* Empty if there is no table, or no telling: a static program has one only if it uses keys. */
struct rs_range rs_musl_thread_keys(const struct rs_musl_thread *thread, bool is_static);
