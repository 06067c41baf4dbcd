/* What the files that implement modules.h share. */
#pragma once

#include "libimage/elf/module_files.h"
#include "protocol/wire.h"

struct rs_elf_file {
	bool sought;
	bool owns_fd;
	int fd;
	Elf *elf;
	char *path;          /* where the client found it, or NULL */
	char *problem;       /* a clause on the first candidate that was of no use, or NULL */
	RS_ARRAY_OF(void *); /* what stands in for some of its bytes */
};

/* A file that only the client can find, and how it is recognised. */
struct rs_wanted_file {
	struct rs_need_file need;
	GElf_Word checksum; /* of the debug link, which counts if there is no build id */
	bool shared;        /* dwz's */
};

struct rs_symbol_table {
	RS_ARRAY_OF(struct rs_symbol_entry); /* by start; of aliases, the best name comes last */
	char *dynamic_names;
	bool built;
	bool whole; /* a download would add nothing */
};

struct rs_module_state {
	struct rs_module module; /* first, for rs_array_search */
	const struct rs_mapping *first_mapping;
	struct rs_range dynamic;
	struct rs_elf_file binary;
	struct rs_elf_file debug;
	struct rs_elf_file downloaded;   /* a debug file too */
	struct rs_elf_file shared_debug; /* dwz's */
	struct rs_elf_file attached;     /* to a recording */
	struct rs_elf_file mini_debug;   /* from .gnu_debugdata */
	bool dwarf_sought;
	struct rs_elf_file *dwarf_file;
	Dwarf *dwarf;
	Dwarf *shared_dwarf;
	struct rs_symbol_table symbols;
	struct rs_symbol_table earlier_symbols; /* from before a download; its names are in use */
};

/* The place of each is its number from 1 times this. */
#define RS_UNLOADED_STEP (UINT64_C(1) << 48)
#define RS_MOST_UNLOADED 255

struct rs_modules {
	RS_ARRAY_OF(struct rs_module_state); /* sorted and disjoint */
	struct rs_image *image;
	struct rs_module_state *unloaded[RS_MOST_UNLOADED];
	size_t unloaded_count;
};

static inline struct rs_module_state *rs_module_state(struct rs_modules *modules,
						      const struct rs_module *module)
{
	if (module->unloaded)
		return modules->unloaded[module->bias / RS_UNLOADED_STEP - 1];
	return &modules->at[(const struct rs_module_state *)module - modules->at];
}

/* The module's file. Unless `may_ask`, only if the image has it or the client gave it before. */
Elf *rs_module_binary(struct rs_image *image, struct rs_module_state *state, bool may_ask);
/* Its separate debug file, from the client's own folders. */
Elf *rs_module_debug_elf(struct rs_modules *modules, const struct rs_module *module);
/* The same from a server, if it is worth that and no target waits. */
Elf *rs_module_download(struct rs_modules *modules, const struct rs_module *module);
/* Fills `file` with the best of the client's candidates; with `remote`, of a server's. */
void rs_elf_file_seek(struct rs_image *image, struct rs_elf_file *file,
		      struct rs_wanted_file wanted, bool remote);
void rs_module_close_files(struct rs_module_state *state);

/* Copies a prefix of what `mapping`, one of the module's, holds at `address`, which is not
 * captured. Returns its length. */
size_t rs_module_read_missing(struct rs_image *image, struct rs_module_state *state,
			      const struct rs_mapping *mapping, uint64_t address, void *into,
			      size_t length);

void rs_module_note_consulted(struct rs_image *image, uint64_t address, size_t length);

/* The dynamic symbols as they lie in the process. The caller frees both, even on failure. */
struct rs_dynamic_symbols {
	Elf64_Sym *symbols;
	size_t count;
	char *names;
	size_t names_size; /* without a final zero, which is added */
};

bool rs_module_read_dynamic_symbols(struct rs_modules *modules, const struct rs_module_state *state,
				    struct rs_dynamic_symbols *dynamic);
/* Whether the module's symbols are more than those that it exports. */
bool rs_module_has_local_symbols(struct rs_modules *modules, const struct rs_module *module);
void rs_symbol_table_free(struct rs_symbol_table *table);

static inline bool rs_mappings_share_file(const struct rs_mapping *a, const struct rs_mapping *b)
{
	return a->device == b->device && a->inode == b->inode &&
	       (a->inode != 0 || strcmp(a->name, b->name) == 0);
}
