/* The C library's record of a thread, at which the thread pointer (fs_base) points. */
#pragma once

#include "libscan/life.h"
#include "libscan/subject.h"

/* glibc's struct pthread has about 2,300 bytes, and musl's 200. */
#define RS_DESCRIPTOR_SIZE UINT64_C(2304)

/* .assume.tcb: the x86-64 TLS ABI makes the first word point to itself. */
bool rs_is_descriptor(const struct rs_memory *memory, uint64_t address);

/* The block that holds the thread's stack, its static TLS and the descriptor, with any guard.
 * musl may keep the last two elsewhere. Empty if the descriptor names none, as a main thread's does
 * not. */
struct rs_range rs_descriptor_stack_block(const struct rs_memory *memory, uint64_t descriptor);

/* The thread's id in its own PID namespace, or 0. */
pid_t rs_descriptor_own_id(const struct rs_memory *memory, uint64_t descriptor);

struct rs_life rs_descriptor_life(const struct rs_memory *memory, uint64_t descriptor);

enum {
	RS_KEY_TABLES = 32
};

/* glibc's first table of the values of keys. The pointers to all RS_KEY_TABLES tables follow it.
 * Empty if there is none. */
struct rs_range rs_descriptor_keys(const struct rs_memory *memory, uint64_t descriptor);

/* glibc's dtv, which says where each module's TLS is. Its entries count from 1. */
struct rs_tls_vector {
	uint64_t address;
	uint64_t count; /* 0 with another C library */
};

struct rs_tls_vector rs_descriptor_tls_vector(const struct rs_memory *memory, uint64_t descriptor);
/* The block that was allocated for an entry of dynamic TLS, or 0. */
uint64_t rs_tls_vector_allocation(const struct rs_memory *memory, struct rs_tls_vector vector,
				  uint64_t entry);

struct rs_descriptor {
	uint64_t address;
	const struct rs_thread *thread; /* NULL if none runs on it */
	uint64_t size;
	struct rs_range static_tls;
	struct rs_range keys; /* the table of their values, or the first; may be empty */
	bool more_keys;       /* the pointers to all RS_KEY_TABLES tables follow that one */
};

struct rs_descriptors {
	RS_ARRAY_OF(struct rs_descriptor);
};

/* In an image of all memory: those of its threads, and those that the C library keeps besides. */
int rs_descriptors_list(struct rs_subject *subject, struct rs_descriptors *descriptors,
			struct rs_error *err);
