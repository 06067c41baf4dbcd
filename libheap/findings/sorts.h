/* Lost structures, gathered into sorts that one mistake is likely to have lost. */
#pragma once

#include "libheap/findings/retention.h"

enum {
	RS_SORT_SAMPLES = 16
};

struct rs_lost {
	const struct rs_head *head;
	uint64_t chief; /* the block that stands for it: its head, or a better one of its cycle */
};

struct rs_sort {
	const struct rs_type *type; /* of the first chief */
	uint64_t structures;
	uint64_t heads;   /* fewer, where stale words tie cycles together */
	uint64_t cycles;  /* among those */
	uint64_t counted; /* likewise */
	struct rs_amount all;
	uint64_t resident_bytes;
	uint64_t least_size; /* of a chief */
	uint64_t most_size;
	struct rs_lost samples[RS_SORT_SAMPLES]; /* as many as there are heads */
};

/* A zeroed one is empty. */
struct rs_sorts {
	RS_ARRAY_OF(struct rs_sort);
};

/* `heads` are the verdicts' own, of leaks or of garbage. False if memory ran out. */
bool rs_sorts_find(struct rs_sorts *sorts, struct rs_types *types,
		   const struct rs_verdicts *verdicts, const struct rs_heads *heads);
