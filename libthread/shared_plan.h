/* Which pages of shared mappings to copy, and when (docs/internals/capture.md).
 *
 * .assume.writes-map: a process changes shared memory through its own mapping, so a page that it
 * has mapped neither before the stop nor in it is one that it has not changed in between. Such
 * pages can be copied before the stop. Were that false, a pointer that moves there could be missed.
 */
#pragma once

#include "libthread/copy.h"
#include "libthread/files.h"

/* The shared memory that is copied before the stop. A zeroed one is empty. */
struct rs_early {
	struct rs_mappings mappings; /* without names */
	struct rs_ranges data;       /* normal: their pages that held any */
	struct rs_ranges untouched;  /* normal: those of them that the process had not mapped */
	uint64_t from_disk;          /* how many bytes of those */
	bool copied;                 /* until then, planning adds to the above */
	struct rs_ranges valid;      /* normal: what the stop found still untouched */
};

/* One pass over the shared mappings of a process, in order of address. */
struct rs_shared_plan {
	/* Set by the caller. */
	const struct rs_space *space;
	struct rs_early *early; /* or NULL */
	struct rs_notes *notes;

	struct rs_last_file file;
	uint64_t in_pause; /* bytes that the process has not touched, as are these: */
	uint64_t from_disk;
};

/* Adds to the normal set `pages`, those that the process has mapped, the others that hold data.
 * Sets `*whole` if all the rest is zero, and notes a gap if not. */
int rs_shared_plan_add(struct rs_shared_plan *plan, const struct rs_mapping *mapping,
		       struct rs_ranges *pages, bool *whole, struct rs_error *err);
void rs_shared_plan_end(struct rs_shared_plan *plan);

/* Before the stop: copies the untouched pages into `mirror`. Adds to the bytes of `main`. */
int rs_early_copy(struct rs_early *early, const struct rs_space *space, struct rs_mirror *mirror,
		  struct rs_copy *main, struct rs_progress *progress, struct rs_error *err);

/* In the stop, once it has planned: tells `main` what it need not copy. */
int rs_early_settle(struct rs_early *early, const struct rs_mirror *mirror, struct rs_copy *main,
		    struct rs_error *err);

void rs_early_free(struct rs_early *early);
