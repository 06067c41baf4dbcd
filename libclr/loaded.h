/* All the classes and structs that a runtime has loaded, instantiations included. */
#pragma once

#include "libclr/types.h"

struct rs_clr_loaded_type {
	uint64_t module;
	uint32_t token;
	uint64_t address;
};

struct rs_clr_loaded {
	RS_ARRAY_OF(struct rs_clr_loaded_type); /* by module and token */
};

/* Leaves out what cannot be read. A lack of memory is noted in `clr`. */
void rs_clr_list_loaded(struct rs_clr *clr, struct rs_clr_loaded *loaded);

/* The index of the first with that definition, or of what would follow it. */
size_t rs_clr_loaded_from(const struct rs_clr_loaded *loaded, const struct rs_clr_type *definition);
