/* The functions by which a process allocates and frees (docs/internals/blame.md). They are found
 * from its modules alone, so an image of stacks will do. */
#pragma once

#include "libheap/allocators/allocator.h"
#include "libheap/allocators/entries/arguments.h"
#include "protocol/probe_points.h"

/* A list of these ends with one that has no name. */
struct rs_entry {
	const char *name;
	enum rs_probe_role role;
	bool rare; /* few programs call it, so it is probed only in those */
};

/* What gives an allocator's code away without symbols. */
struct rs_code_marks {
	const char *section;         /* that has all its entry points, and nothing else */
	const char *const *messages; /* how they begin; it ends with NULL */
	uint64_t constants[2];       /* that little other code has, in this use: */
	enum rs_action constant_use;
	enum rs_argument_use use_of_block; /* by whatever frees one; this is needed */
};

/* What the folder of an allocator knows of its entry points. */
struct rs_entry_guide {
	/* Beside those of C. Any of them shows that a module has the allocator. */
	const struct rs_entry *own;
	/* A build may put a prefix before all names, which is then found before these. */
	const char *prefixed[3];
	/* A program that calls both can free blocks unseen, for this reason. */
	const char *wholesale[2];
	const char *why_wholesale;
	struct rs_code_marks marks;
};

/* Each has a bit for each of rs_allocators. */
struct rs_coverage {
	uint64_t watched;
	uint64_t searched; /* it was found without symbols */
	uint64_t missed;   /* it is in a module, but its entry points were not found */
};

/* Fails unless the process's malloc is among them. A copy of an allocator that `runtime`, which may
 * be NULL, keeps for itself is left out. */
int rs_entries_find(struct rs_subject *subject, const struct rs_module *runtime,
		    struct rs_probe_points *points, struct rs_coverage *coverage,
		    struct rs_error *err);

/* Tells of the heap's allocators that were not covered. */
void rs_entries_note_unwatched(const struct rs_heap *heap, struct rs_coverage coverage,
			       struct rs_notes *notes);
