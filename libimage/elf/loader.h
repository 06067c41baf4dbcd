/* What the dynamic linker has done, from the list that it keeps for debuggers. */
#pragma once

#include "libimage/elf/modules.h"

/* The module to which the program's references to `name` bind, or NULL; as if `passed`, which
 * may be NULL, were not there. */
const struct rs_module *rs_loader_definer(struct rs_modules *modules, const char *name,
					  const struct rs_module *passed);

/* Whether it is adding or removing modules, or has yet to add the program's first. */
bool rs_loader_is_at_work(struct rs_modules *modules);
