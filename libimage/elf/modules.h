/* The ELF objects of an image: their places, contents and symbols. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/range.h"
#include "libimage/image.h"

struct rs_module {
	struct rs_range range; /* from its first segment to the end of its .bss */
	uint64_t bias;         /* an address in the process, less the one in the file */
	const char *path;      /* as the process knew it, without " (deleted)" */
	const char *name;      /* the last part of that */
	bool executable;       /* the program itself */
	bool unloaded;         /* see rs_modules_add_unloaded() */
	uint8_t build_id[64];
	size_t build_id_size;
	struct rs_range data;         /* spans its writable segments */
	struct rs_range eh_frame_hdr; /* empty if it has none */
	uint64_t tls_size;            /* of its TLS segment */
	uint64_t tls_align;
};

struct rs_symbol {
	const char *name; /* demangled; lives as long as the modules do */
	uint64_t start;
	uint64_t size;
};

struct rs_modules;

/* Finds the modules from their headers. Symbols and debug files are loaded on first use. A module
 * that cannot be understood is left out. The image must outlive the result. */
int rs_modules_open(struct rs_image *image, struct rs_modules **modules, struct rs_error *err);
void rs_modules_close(struct rs_modules *modules);
/* After the image has become a later one with the same code. If false, they can only be closed. */
bool rs_modules_follow(struct rs_modules *modules);

/* In order of address. */
size_t rs_modules_count(const struct rs_modules *modules);
const struct rs_module *rs_modules_at(const struct rs_modules *modules, size_t index);
const struct rs_module *rs_modules_find(const struct rs_modules *modules, uint64_t address);
/* Gives a module that is no longer loaded a place where no process has memory. It has only the
 * symbols and DWARF of its file, and is not counted among the others. NULL if there is no room. */
const struct rs_module *rs_modules_add_unloaded(struct rs_modules *modules, const char *path,
						struct rs_cursor build_id);
/* As rs_modules_find(), but among those too. */
const struct rs_module *rs_modules_find_code(const struct rs_modules *modules, uint64_t address);
/* The executable, or NULL. */
const struct rs_module *rs_modules_program(const struct rs_modules *modules);
size_t rs_modules_index(const struct rs_modules *modules, const struct rs_module *module);

/* Reads as rs_memory_read does; but pages of a module that the process never wrote, and that were
 * therefore not captured, come from the module's file or else from the image's source. */
size_t rs_modules_read(struct rs_modules *modules, uint64_t address, void *into, size_t length);

/* Reads all of `length` bytes that no longer change once a module is loaded. If they were not
 * captured, they come from the process as it runs on. */
bool rs_modules_read_settled(struct rs_modules *modules, uint64_t address, void *into,
			     size_t length);

/* The same, for those who follow code. */
struct rs_code rs_modules_code(struct rs_modules *modules);

/* The function or variable that holds `address`. Never a mere neighbour of it. */
bool rs_modules_symbol(struct rs_modules *modules, uint64_t address, struct rs_symbol *symbol);

/* A linker's name, demangled, and without the version and what compilers append to the copies and
 * pieces of a function. The caller frees it. */
char *rs_source_name(const char *name);

/* The thread-local variable at an offset in the module's TLS block. */
bool rs_modules_tls_symbol(struct rs_modules *modules, const struct rs_module *module,
			   uint64_t offset, struct rs_symbol *symbol);

/* A symbol that `module` itself defines, by its linker name. The start of a thread-local one is its
 * offset in the module's TLS block. */
bool rs_modules_lookup(struct rs_modules *modules, const struct rs_module *module, const char *name,
		       struct rs_symbol *symbol);

/* The address of a dynamic symbol, or 0. Unlike a lookup, it asks the client for no debug file. */
uint64_t rs_modules_export(struct rs_modules *modules, const struct rs_module *module,
			   const char *name);

/* Whether the module asks another for that symbol. */
bool rs_modules_imports(struct rs_modules *modules, const struct rs_module *module,
			const char *name);

/* Each function that the module defines, by its linker name, perhaps with a version. */
void rs_modules_visit_functions(struct rs_modules *modules, const struct rs_module *module,
				void (*visit)(void *context, const char *name, uint64_t start),
				void *context);

/* True if the module's types and variables are unknown for lack of DWARF. `hint` is then a sentence
 * that says which file would give them, and how to provide it. */
bool rs_module_lacks_names(struct rs_modules *modules, const struct rs_module *module, char *hint,
			   size_t size);
/* Remarks on the debug files that have been found so far and could not be used. */
void rs_modules_note_files(const struct rs_modules *modules, struct rs_notes *notes);

/* By its name: a part of the C library, its loader included. */
static inline bool rs_module_is_libc(const struct rs_module *module)
{
	return RS_BEGINS(module->name, "libc.so", "libc-2.", "libc.musl", "ld-", "libpthread");
}
