/* What grew between two lists of named amounts: verdicts, groups, or any other split of a heap. */
#pragma once

#include "base/array.h"
#include "rootscan.h"

struct amount {
	char *name; /* what matches it with the other side's */
	uint64_t bytes;
	uint64_t blocks;
	uint64_t address;                   /* of a block to look at, or 0 */
	const struct rootscan_group *group; /* that it stands for, or NULL */
};

struct amounts {
	RS_ARRAY_OF(struct amount);
};

/* Both sides have the name and the group, even one that lacks the amount. */
struct change {
	struct amount old;
	struct amount new;
};

struct changes {
	RS_ARRAY_OF(struct change);
};

/* Copies the name, and gives the new amount, which stays in place until the next is added. */
struct amount *amounts_add(struct amounts *amounts, const char *name, uint64_t bytes,
			   uint64_t blocks);
void amounts_free(struct amounts *amounts);

/* What differs, from the greatest growth in bytes to the greatest loss. Amounts of one name are
 * added up. The result borrows the lists' names; the lists are sorted. */
struct changes rank_changes(struct amounts *old, struct amounts *new);

static inline int64_t bytes_change(const struct change *change)
{
	return (int64_t)(change->new.bytes - change->old.bytes);
}

static inline int64_t blocks_change(const struct change *change)
{
	return (int64_t)(change->new.blocks - change->old.blocks);
}
