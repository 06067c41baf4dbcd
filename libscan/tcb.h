/* A thread's control block (TCB): the C library's record of it, at the thread pointer. */
#pragma once

#include "libscan/life.h"
#include "libscan/subject.h"

/* glibc's struct pthread has about 2,300 bytes, and musl's 200. */
#define RS_TCB_SIZE UINT64_C(2304)

/* The block that holds the thread's stack, its static TLS and the TCB, with any guard.
 * musl may keep the last two elsewhere. Empty if the TCB names none, as a main thread's does
 * not. */
struct rs_range rs_tcb_stack_block(const struct rs_memory *memory, uint64_t tcb);

/* The thread's id in its own PID namespace, or 0. */
pid_t rs_tcb_own_id(const struct rs_memory *memory, uint64_t tcb);

struct rs_life rs_tcb_life(const struct rs_memory *memory, uint64_t tcb);

enum {
	RS_KEY_TABLES = 32
};

/* glibc's dtv, which says where each module's TLS is. Its entries count from 1. */
struct rs_tls_vector {
	uint64_t address;
	uint64_t count; /* 0 with another C library */
};

struct rs_tls_vector rs_tcb_tls_vector(const struct rs_memory *memory, uint64_t tcb);
/* The block that was allocated for an entry of dynamic TLS, or 0. */
uint64_t rs_tls_vector_allocation(const struct rs_memory *memory, struct rs_tls_vector vector,
				  uint64_t entry);

struct rs_tcb {
	uint64_t address;
	const struct rs_thread *thread; /* NULL if none runs on it */
	uint64_t size;
	struct rs_range static_tls;
	struct rs_range keys; /* the table of their values, or the first; may be empty */
	bool more_keys;       /* the pointers to all RS_KEY_TABLES tables follow that one */
};

struct rs_tcbs {
	RS_ARRAY_OF(struct rs_tcb);
};

/* In an image of all memory: those of its threads, and those that the C library keeps besides. */
int rs_tcbs_list(struct rs_subject *subject, struct rs_tcbs *tcbs, struct rs_error *err);
