/* Where static fields lie. A struct is boxed there, so its word is a reference too. */
#pragma once

#include "libclr/fields.h"

/* Whether the runtime has a place for the static fields of this type. */
bool rs_clr_has_statics(struct rs_clr *clr, uint64_t type);

/* The address of such a field, or 0 if it has none yet. `thread` is the Thread whose thread-static
 * field is wanted; that is not found for a type that can be unloaded. */
uint64_t rs_clr_static_slot(struct rs_clr *clr, uint64_t type, const struct rs_clr_declared *field,
			    uint64_t thread);
