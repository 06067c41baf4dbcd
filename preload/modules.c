#include "preload/modules.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "base/util.h"
#include "preload/table.h"

#define HIDDEN_VERSION 0x8000

/* The beginning of glibc's struct dl_find_object, and room for the rest. */
struct found_object {
	uint64_t flags;
	uint64_t start;
	uint64_t end;
	const struct link_map *map;
	const uint8_t *frame_index;
	uint64_t reserved[7];
};

/* Since glibc 2.35. It takes no lock, which a fork's child might never get. */
extern int find_object(uint64_t pc, struct found_object *found) __asm__("_dl_find_object")
	__attribute__((weak));
/* The list of modules, in glibc and in musl. */
extern struct r_debug glibc_debug __asm__("_r_debug") __attribute__((weak));
extern struct r_debug *musl_debug __asm__("_dl_debug_addr") __attribute__((weak));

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
};

static int search_module(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;
	uint64_t frame_index = 0;
	bool holds = false;

	(void)size;
	for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++) {
		uint64_t start = info->dlpi_addr + part->p_vaddr;

		holds |= part->p_type == PT_LOAD && search->pc - start < part->p_memsz;
		if (part->p_type == PT_GNU_EH_FRAME)
			frame_index = start;
	}
	if (holds)
		*search = (struct search){ search->pc, info->dlpi_addr, info->dlpi_name,
					   (const uint8_t *)(uintptr_t)frame_index };
	return holds;
}

/* .assume.unload-frees-name: the loader frees a module's name as it unloads it, before it loads
 * another. Were that false, a later module at the same address would lend its functions. So the
 * name's place in the table leads to the module, and freeing it tells of the end. */
static bool name_module(const struct search *search, uint32_t *name)
{
	uint32_t *place = table_find(search->path);
	uint32_t known = place ? LOAD(place) : 0;
	size_t length = 0;

	*name = known & ~(uint32_t)RS_TABLE_NAMES_MODULE;
	if (known == 0 || known & RS_TABLE_NAMES_MODULE)
		return true;
	while (search->path[length])
		length++;
	*name = table_add(sizeof(struct rs_table_module) + length + 1);
	if (*name == 0)
		return false;
	struct rs_table_module *module = table_record(*name);

	module->bias = search->bias;
	for (size_t i = 0; i < length; i++)
		module->path[i] = search->path[i];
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
					  found.frame_index };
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

	if (symbol &&
	    rs_raw_call(SYS_mprotect,
			(long[6]){ (long)start, (long)((uintptr_t)(symbol + 1) - start),
				   PROT_READ | PROT_WRITE }) == 0)
		*symbol = (Elf64_Sym){ .st_name = symbol->st_name };
}
