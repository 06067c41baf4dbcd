/* What `rootscan diff` keeps of one target, so that only one image exists at a time. */
#pragma once

#include "cli/commands/diff/ranking.h"
#include "cli/session/target.h"
#include "cli/show/growth/census.h"

struct blocks {
	RS_ARRAY_OF(struct rootscan_block);
};

struct side {
	const char *label; /* "old" or "new" */
	const char *target;
	struct rootscan_summary summary;
	uint64_t run_mark; /* differs from one exec to the next; 0 if unknown */
	struct amounts verdicts;
	struct amounts groups;
	struct amounts owners;
	struct census census;
	struct blocks lost; /* leaked and indirect, in order of address */
	struct notes notes;
	struct copies copies; /* what the fields above point to */
};

/* Reports its own failure. An incomplete answer is none. Free the side in either case. */
enum exit_status side_read(struct side *side, const struct target *target);
void side_free(struct side *side);

/* Whether an address means the same block in both. */
bool sides_are_one_run(const struct side *old, const struct side *new);
