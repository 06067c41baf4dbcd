/* Where a process's memory was at one moment, under names that another moment shares. Neither an
 * address nor a size is part of such a name, so it outlasts a reallocation and a restart. */
#pragma once

#include "base/map.h"
#include "cli/show/audit.h"

enum spot_kind {
	SPOT_RETAINED,
	SPOT_LEAK,
	/* These are uses of resident memory outside the blocks. */
	SPOT_FREE,
	SPOT_STACKS,
	SPOT_MAPPINGS,
	SPOT_GLOBALS,
	SPOT_SHARED,
	SPOT_FILES,
	SPOT_KINDS
};

/* The blocks at one depth of one trail, or one of those uses. Links are indices; 0 is none. */
struct spot {
	char *key;
	const char *trail; /* in the key */
	enum spot_kind kind;
	uint32_t parent;
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t first_part;
	uint32_t depth;
	uint32_t level;   /* spots of the same trail above it */
	uint64_t bytes;   /* with all below it */
	uint64_t entries; /* its own blocks, or what they store; for a use, its finding's count */
};

/* The blocks of one type at a spot. */
struct part {
	char *type;
	uint32_t next;
	uint64_t entries;
	uint64_t own_bytes;
	uint64_t bytes; /* with all below */
};

struct census {
	RS_ARRAY_OF(struct spot); /* the first stands for the process; a parent precedes a child */
	struct {
		RS_ARRAY_OF(struct part);
	} parts;
	struct {
		RS_ARRAY_OF(struct rootscan_finding);
	} findings;
	struct rs_map spots_by_key;
	struct rs_map parts_by_type;
	struct copies copies;
	uint64_t at_us; /* on any one clock */
};

/* Asks for the audit that a census needs. `limit` is as in struct rootscan_heap_opts. */
int census_ask(struct rootscan_client *client, uint64_t limit);
/* It borrows nothing from the audit. */
struct census census_of(const struct audit *audit, uint64_t at_us);
/* Likewise, but adds to those of other processes, unless it is `alone`. A zeroed census is empty.
 */
void census_add(struct census *census, const struct audit *audit, bool alone);
void census_free(struct census *census);

/* What this census has for a spot of another, or NULL. */
const struct spot *census_spot(const struct census *census, const struct spot *like);
/* Zeroes if it has none of that type there. */
struct part census_part(const struct census *census, const struct spot *like, const char *type);

/* Of the spots that it is about; SPOT_KINDS for a finding of a newer library. */
enum spot_kind spot_kind_of(const struct rootscan_finding *finding);

static inline bool spot_is_use(const struct spot *spot)
{
	return spot->kind >= SPOT_FREE;
}
