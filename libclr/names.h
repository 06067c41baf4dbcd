/* The names of methods and types. Each is the target's text, and lives as long as the runtime is
 * open. A part that is not known is "?"; the whole is "" if no such record is there. */
#pragma once

#include "libclr/runtime.h"

/* "System.Collections.Generic.List<System.__Canon>.Sort", for a MethodDesc. */
const char *rs_clr_method_name(struct rs_clr *clr, uint64_t method);

/* "System.Int32[]", for a MethodTable. As a guess, it ends in a question mark. */
const char *rs_clr_type_name(struct rs_clr *clr, uint64_t type, bool guess);

void rs_clr_names_free(struct rs_clr_names *names);
