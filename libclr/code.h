/* Managed code, compiled just in time or ahead: which method an address is in, and its tables. */
#pragma once

#include "libclr/runtime.h"

enum rs_clr_code_kind {
	RS_CLR_NATIVE, /* not the runtime's to describe */
	RS_CLR_JITTED,
	RS_CLR_PRECOMPILED,
	RS_CLR_STUB,    /* the runtime's, but no method's; or a method that has never been called */
	RS_CLR_UNKNOWN, /* the tables are missing from the image, or make no sense */
};

struct rs_clr_code {
	enum rs_clr_code_kind kind;
	/* Of precompiled code, even if it is a stub: the runtime's Module. */
	uint64_t module;
	/* The rest is for the two kinds of method. */
	uint64_t method; /* its MethodDesc */
	uint64_t start;  /* from which the offsets in its GC info count */
	uint64_t gcinfo;
	struct rs_range function; /* the body or the funclet that holds the address */
	uint64_t unwind_info;     /* of that */
};

/* True if the address is in a method. */
bool rs_clr_find_code(struct rs_clr *clr, uint64_t address, struct rs_clr_code *code);

/* Whether the runtime has made the precompiled method that begins there ready to run. */
bool rs_clr_is_prepared(struct rs_clr *clr, uint64_t module, uint64_t start);

static inline bool rs_clr_is_funclet(const struct rs_clr_code *code)
{
	return code->function.start != code->start;
}

struct rs_clr_addresses {
	RS_ARRAY_OF(uint64_t);
};
