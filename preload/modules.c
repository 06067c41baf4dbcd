#include "preload/modules.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "base/util.h"
#include "preload/table.h"

enum {
	HIDDEN_VERSION = 0x8000,
	FOLDER_ROOM = 512
};

/* The beginning of glibc's struct dl_find_object, and room for the rest. */
struct found_object {
	uint64_t flags;
	const Elf64_Ehdr *start;
	uint64_t end;
	const struct link_map *map;
	const uint8_t *frame_index;
	uint64_t reserved[7];
};

/* Since glibc 2.35. It takes no lock, which a fork's child might never get. */
extern int find_object(uint64_t pc, struct found_object *found) RS_LINKED_AS("_dl_find_object")
	__attribute__((weak));
/* The list of modules, in glibc and in musl. */
extern struct r_debug glibc_debug RS_LINKED_AS("_r_debug") __attribute__((weak));
extern struct r_debug *musl_debug RS_LINKED_AS("_dl_debug_addr") __attribute__((weak));

static const struct link_map *our_map(void)
{
	const struct link_map *map = (&glibc_debug ? &glibc_debug : musl_debug)->r_map;

	while (map->l_ld != _DYNAMIC)
		map = map->l_next;
	return map;
}

struct search {
	uint64_t pc;
	uint64_t bias;
	const char *path;
	const uint8_t *frame_index;
	const Elf64_Ehdr *header;
};

static int search_module(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;
	uint64_t frame_index = 0;
	uint64_t header = 0;
	bool holds = false;

	(void)size;
	for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++) {
		uint64_t start = info->dlpi_addr + part->p_vaddr;

		holds |= part->p_type == PT_LOAD && search->pc - start < part->p_memsz;
		if (part->p_type == PT_GNU_EH_FRAME)
			frame_index = start;
		if (part->p_type == PT_LOAD && part->p_offset == 0)
			header = start;
	}
	if (holds)
		*search = (struct search){ search->pc, info->dlpi_addr, info->dlpi_name,
					   (const uint8_t *)(uintptr_t)frame_index,
					   (const void *)(uintptr_t)header };
	return holds;
}

static void copy(void *into, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)into)[i] = ((const uint8_t *)from)[i];
}

static void find_build_id(struct rs_table_module *module, const Elf64_Phdr *notes)
{
	uint64_t alignment = notes->p_align == RS_WORD ? RS_WORD : sizeof(Elf64_Word);
	uint64_t end = module->bias + notes->p_vaddr + notes->p_filesz;

	for (uint64_t at = end - notes->p_filesz; at + sizeof(Elf64_Nhdr) <= end;) {
		const Elf64_Nhdr *note = (const void *)(uintptr_t)at;
		uint64_t content = rs_align_up(at + sizeof *note + note->n_namesz, alignment);

		at = rs_align_up(content + note->n_descsz, alignment);
		if (at <= end && note->n_type == NT_GNU_BUILD_ID &&
		    note->n_namesz == sizeof ELF_NOTE_GNU &&
		    note->n_descsz <= sizeof module->build_id) {
			module->build_id_size = note->n_descsz;
			copy(module->build_id, (const void *)(uintptr_t)content, note->n_descsz);
		}
	}
}

/* What will find its file once it is gone. Gives the record's name, or 0. */
static uint32_t add_module(const struct search *search)
{
	const Elf64_Ehdr *header = search->header;
	size_t folder_room = search->path[0] == '/' ? 0 : FOLDER_ROOM;
	size_t length = 0;

	while (search->path[length])
		length++;
	uint32_t name = table_add(sizeof(struct rs_table_module) + folder_room + length + 1);

	if (name == 0)
		return 0;
	struct rs_table_module *module = table_record(name);
	long folder_size =
		folder_room ? rs_raw_call(SYS_getcwd, (long[6]){ (long)module->path, FOLDER_ROOM })
			    : 0;

	if (folder_size > 0)
		module->path[folder_size - 1] = '/';
	copy(module->path + (folder_size > 0 ? folder_size : 0), search->path, length);
	module->bias = search->bias;
	if (!header || header->e_ident[EI_MAG0] != ELFMAG0 ||
	    header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > RS_PAGE)
		return name;
	const Elf64_Phdr *parts = (const void *)((const char *)header + header->e_phoff);

	for (size_t i = 0; i < header->e_phnum; i++)
		if (parts[i].p_type == PT_NOTE && parts[i].p_vaddr + parts[i].p_filesz <= RS_PAGE &&
		    search->bias == (uintptr_t)header)
			find_build_id(module, &parts[i]);
	return name;
}

/* .assume.unload-frees-name: the loader frees a module's name as it unloads it, before it loads
 * another. Were that false, a later module at the same address would lend its functions. So the
 * name's place in the table leads to the module, and freeing it tells of the end. */
static bool name_module(const struct search *search, uint32_t *name)
{
	uint32_t *place = table_find(search->path);
	uint32_t known = place ? LOAD(place) : 0;

	*name = known & ~(uint32_t)RS_TABLE_NAMES_MODULE;
	if (known == 0 || known & RS_TABLE_NAMES_MODULE)
		return true;
	*name = add_module(search);
	if (*name == 0)
		return false;
	if (!SWAP_IF(place, &known, *name | RS_TABLE_NAMES_MODULE))
		*name = known & ~(uint32_t)RS_TABLE_NAMES_MODULE;
	return true;
}

bool module_find(uint64_t pc, struct code_owner *owner)
{
	struct search search = { .pc = pc };
	struct found_object found;

	if (!find_object)
		dl_iterate_phdr(search_module, &search);
	else if (find_object(pc, &found) == 0)
		search = (struct search){ pc, found.map->l_addr, found.map->l_name,
					  found.frame_index, found.start };
	*owner = (struct code_owner){ search.frame_index, 0, search.bias == our_map()->l_addr };
	return !search.path || name_module(&search, &owner->module);
}

/* glibc adds the bias to these where it can write, and musl never. */
static void *dynamic_table(const struct link_map *module, int64_t tag)
{
	for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return (void *)(entry->d_un.d_ptr +
					(entry->d_un.d_ptr < module->l_addr ? module->l_addr : 0));
	return NULL;
}

struct symbols {
	Elf64_Sym *at;
	const char *names;
	const uint16_t *versions;
};

static bool is_definition(const struct symbols *symbols, uint32_t index, const char *name)
{
	const char *text = symbols->names + symbols->at[index].st_name;

	while (*name && *name == *text)
		name++, text++;
	return *name == *text && symbols->at[index].st_shndx != SHN_UNDEF &&
	       !(symbols->versions && symbols->versions[index] & HIDDEN_VERSION);
}

static Elf64_Sym *find_symbol(const struct link_map *module, const char *name)
{
	const struct symbols symbols = { dynamic_table(module, DT_SYMTAB),
					 dynamic_table(module, DT_STRTAB),
					 dynamic_table(module, DT_VERSYM) };
	const struct {
		uint32_t bucket_count;
		uint32_t first_symbol;
		uint32_t filter_words;
		uint32_t shift;
		uint64_t filter[];
	} *hashes = dynamic_table(module, DT_GNU_HASH);
	const uint32_t *old_hashes = dynamic_table(module, DT_HASH);
	uint32_t hash = 5381;

	for (uint32_t i = 0; !hashes && old_hashes && i < old_hashes[1]; i++)
		if (is_definition(&symbols, i, name))
			return &symbols.at[i];
	if (!hashes || hashes->bucket_count == 0)
		return NULL;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	const uint32_t *buckets = (const void *)(hashes->filter + hashes->filter_words);

	for (uint32_t i = buckets[hash % hashes->bucket_count]; i != 0; i++) {
		if (is_definition(&symbols, i, name))
			return &symbols.at[i];
		if (buckets[hashes->bucket_count + i - hashes->first_symbol] & 1)
			break;
	}
	return NULL;
}

any_function *module_next_function(const char *name, const struct link_map **definer)
{
	for (*definer = our_map()->l_next; *definer; *definer = (*definer)->l_next) {
		const Elf64_Sym *symbol = find_symbol(*definer, name);

		if (!symbol)
			continue;
		uintptr_t address = (*definer)->l_addr + symbol->st_value;

		return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
			       ? ((any_function * (*)(void)) address)()
			       : (any_function *)address;
	}
	return NULL;
}

bool module_defines(const struct link_map *module, const char *name)
{
	return find_symbol(module, name) != NULL;
}

/* Our symbols have pages without code (mk/preload.mk). */
void module_withdraw(const char *name)
{
	Elf64_Sym *symbol = find_symbol(our_map(), name);
	uint64_t start = rs_align_down((uintptr_t)symbol, RS_PAGE);

	if (symbol && rs_raw_call(SYS_mprotect,
				  (long[6]){ (long)start, (long)((uintptr_t)(symbol + 1) - start),
					     PROT_READ | PROT_WRITE }) == 0)
		*symbol = (Elf64_Sym){ .st_name = symbol->st_name };
}
