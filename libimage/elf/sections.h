/* The sections of an ELF file that lead to its names, in a form that elfutils can read. */
#pragma once

#include "libimage/elf/module_state.h"

/* NULL unless the file, which may be NULL, has the contents of such a section. */
Elf_Scn *rs_elf_section(Elf *elf, const char *name);
bool rs_elf_has_dwarf(Elf *elf);
bool rs_elf_is_compressed(Elf *elf);

/* The build id, or the checksum by which DWARF 5 knows a supplementary file. May be empty. */
struct rs_cursor rs_elf_identity(Elf *elf);

/* The file that dwz split off a module's DWARF. */
struct rs_shared_link {
	const char *path; /* NULL if there is none */
	struct rs_cursor id;
};

struct rs_shared_link rs_dwarf_shared_link(Dwarf *dwarf);

/* The caller ends the result before it closes the file. */
Dwarf *rs_elf_begin_dwarf(struct rs_elf_file *file);

/* Unpacks the MiniDebugInfo of `binary`, which may be NULL, into `file`. */
Elf *rs_elf_open_mini_debug(Elf *binary, struct rs_elf_file *file);
