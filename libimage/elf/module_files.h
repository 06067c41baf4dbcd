/* The files behind a module, for readers of ELF and DWARF. Each is loaded on first use, lives as
 * long as the modules do, and is NULL if it cannot be had. Add the module's bias to addresses. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/bytes.h"
#include "libimage/elf/modules.h"

/* The file that the process mapped. */
Elf *rs_module_elf(struct rs_modules *modules, const struct rs_module *module);
/* The debugging information of that or of its debug file, joined to the file that dwz split off. */
Dwarf *rs_module_dwarf(struct rs_modules *modules, const struct rs_module *module);

struct rs_dwarf_units {
	RS_ARRAY_OF(Dwarf_Die);
};

/* The units of a module's DWARF, and once each those that they import from dwz's file, which other
 * modules share. False without memory. The caller frees the array. */
bool rs_dwarf_list_units(Dwarf *dwarf, struct rs_dwarf_units *units);

/* Where a section lies in the process. Empty if that is unknown. */
struct rs_range rs_module_section(struct rs_modules *modules, const struct rs_module *module,
				  const char *name);

/* For a recording (docs/reference/format.md); the caller frees the bytes. With `only_named`, the
 * symbols are those that have been asked for so far. */
struct rs_bytes rs_module_pack_symbols(struct rs_modules *modules, const struct rs_module *module,
				       bool only_named);
struct rs_bytes rs_module_pack_sections(struct rs_modules *modules, const struct rs_module *module);
/* The bytes of the file that has the module's DWARF, and of dwz's. */
void rs_module_dwarf_files(struct rs_modules *modules, const struct rs_module *module,
			   struct rs_cursor files[2]);
