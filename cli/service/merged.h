/* The findings and groups of several processes. What those of one program have in common is one. */
#pragma once

#include "base/map.h"
#include "cli/service/members.h"
#include "cli/show/copies.h"

struct merged {
	struct rootscan_record largest; /* a finding or a group */
	const struct member *member;    /* that has it */
	const struct member *last;      /* that was added */
	uint64_t processes;
	uint64_t bytes; /* shared memory counts once */
	uint64_t least_bytes;
	uint64_t most_bytes;
	uint64_t count;
	uint64_t workers;
	bool one_place; /* each has as much at the same address */
};

/* Workers alone may only have done the same. */
static inline bool merged_is_inherited(const struct merged *merged)
{
	return merged->one_place && merged->workers > 0 && merged->workers < merged->processes;
}

/* A zeroed one is empty. It borrows the members. */
struct merger {
	RS_ARRAY_OF(struct merged);
	struct rs_map by_key;
	struct copies copies;
};

/* Takes a finding or a group, member by member. */
void merger_add(struct merger *merger, const struct member *member,
		const struct rootscan_record *record);
/* Leaks before what is only possible, and then the largest first. Nothing can be added after it. */
void merger_sort(struct merger *merger);
void merger_free(struct merger *merger);

/* "8 workers of nginx each lose 72 B, 576 B in all". The caller frees it. */
char *merged_sentence(const struct merged *merged);
void show_merged_json(const struct merged *merged);
