/* What is known of a .NET heap (docs/internals/coreclr.md). All of the runtime's own records are
 * read with the heap, since naming may later run beside other threads. */
#pragma once

#include "base/map.h"
#include "libclr/loaded.h"
#include "libclr/regions.h"
#include "libheap/graph/owners.h"

struct rs_dn_variable {
	struct rs_owner owner; /* with no name, it is a further word of the one before */
	uint64_t slot;
	uint64_t value;
};

struct rs_dn {
	struct rs_heap *heap;
	struct rs_clr *clr; /* a lack of memory is noted there */
	struct rs_clr_threads threads;
	struct rs_clr_regions regions;
	struct rs_clr_loaded loaded;
	struct rs_map classes; /* by MethodTable */
	struct rs_map texts;
	uint64_t field_count; /* of all classes */
	struct {
		RS_ARRAY_OF(struct rs_dn_variable);
	} variables;
};

/* These give RS_OK, or fail as the runtime's `read` does, and are called in this order. */

/* space.c: claims the collector's memory. */
int rs_dn_claim(struct rs_dn *dn);
/* objects.c: adds a block for each object. */
int rs_dn_read_objects(struct rs_dn *dn);
/* variables.c: lists them, holds the roots, and ties dependent handles. */
int rs_dn_read_variables(struct rs_dn *dn);
/* references.c: mutes the words that only look like references, and checks those that are. */
int rs_dn_read_references(struct rs_dn *dn);

/* The refusal of a heap that makes no sense at `address`, as while a thread changes it. */
int rs_dn_refuse(struct rs_dn *dn, const char *what, uint64_t address);
