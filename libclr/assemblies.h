/* The assemblies that a runtime has loaded, each by the address of its Module. */
#pragma once

#include "libclr/code.h"
#include "libclr/formats/metadata.h"

struct rs_clr_assembly {
	uint64_t module;
	struct rs_range range; /* of its image */
	const char *path;      /* of the file that is mapped there, or "" */
	struct rs_pe pe;
	struct rs_metadata metadata;
};

/* NULL if its image cannot be read; one that was made by Reflection.Emit has none. It lives as long
 * as the runtime is open. */
const struct rs_clr_assembly *rs_clr_assembly(struct rs_clr *clr, uint64_t module);

/* Appends every Module. Free the list with rs_array_free. False if memory ran out. */
bool rs_clr_list_modules(struct rs_clr *clr, struct rs_clr_addresses *modules);
/* The same for those that can be unloaded. */
bool rs_clr_list_collectible(struct rs_clr *clr, struct rs_clr_addresses *modules);

void rs_clr_assemblies_free(struct rs_clr_assemblies *assemblies);
