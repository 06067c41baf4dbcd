/* Finds the compiled bodies of methods, by address or by name. Unlike code.h, it also knows the
 * precompiled ones that have never run. */
#pragma once

#include "libclr/code.h"
#include "libimage/notes.h"

struct rs_clr_body {
	uint64_t start, gcinfo;
	bool precompiled;
	bool prepared;    /* the runtime has made it ready to run */
	uint32_t token;   /* or 0 */
	const char *path; /* of its assembly, or "" */
	char *name;
	size_t order; /* in which it was found */
};

struct rs_clr_bodies {
	RS_ARRAY_OF(struct rs_clr_body);
};

/* Adds the one that holds the address, or fails with RS_EMISSING. */
int rs_clr_body_at(struct rs_clr *clr, uint64_t address, struct rs_clr_bodies *bodies,
		   struct rs_error *err);

/* Adds those that match (see name_pattern.h), the JIT's first and the unprepared last.
 * Notes what could not be searched. */
int rs_clr_bodies_named(struct rs_clr *clr, const char *pattern, struct rs_clr_bodies *bodies,
			struct rs_notes *notes, struct rs_error *err);

void rs_clr_bodies_free(struct rs_clr_bodies *bodies);
