/* The dynamic symbols of a module without a file, found as the dynamic linker finds them. */
#include "libimage/elf/module_state.h"

enum {
	SYMBOLS_MAX = 1 << 22,
	NAMES_SIZE_MAX = 1 << 28
};

struct tables {
	uint64_t symbols;
	uint64_t names;
	uint64_t names_size;
	uint64_t hash;
	uint64_t gnu_hash;
};

bool rs_modules_read_settled(struct rs_modules *modules, uint64_t address, void *into,
			     size_t length)
{
	struct rs_image_source *source = modules->image->source;

	return rs_modules_read(modules, address, into, length) == length ||
	       (source && source->peek && source->peek(source, address, into, length) == length);
}

static struct tables find_tables(struct rs_modules *modules, const struct rs_module_state *state)
{
	struct tables tables = { 0 };
	Elf64_Dyn entry;

	for (uint64_t at = state->dynamic.start;
	     at < state->dynamic.end &&
	     rs_modules_read_settled(modules, at, &entry, sizeof entry) && entry.d_tag != DT_NULL;
	     at += sizeof entry) {
		uint64_t address = entry.d_un.d_ptr;

		/* glibc relocates these entries in place, except in the vDSO; musl never does. */
		if (!rs_range_holds(state->module.range, address))
			address += state->module.bias;
		if (entry.d_tag == DT_SYMTAB)
			tables.symbols = address;
		else if (entry.d_tag == DT_STRTAB)
			tables.names = address;
		else if (entry.d_tag == DT_STRSZ)
			tables.names_size = entry.d_un.d_val;
		else if (entry.d_tag == DT_HASH)
			tables.hash = address;
		else if (entry.d_tag == DT_GNU_HASH)
			tables.gnu_hash = address;
	}
	return tables;
}

/* The last symbol ends the chain that starts last. */
static size_t count_by_gnu_hash(struct rs_modules *modules, uint64_t address)
{
	struct {
		uint32_t buckets;
		uint32_t first_hashed;
		uint32_t filter_words;
		uint32_t filter_shift;
	} header;
	uint32_t word;
	uint64_t last = 0;

	if (!rs_modules_read_settled(modules, address, &header, sizeof header) ||
	    header.buckets > SYMBOLS_MAX)
		return 0;
	address += sizeof header + header.filter_words * sizeof(uint64_t);
	for (uint32_t i = 0; i < header.buckets; i++, address += sizeof word) {
		if (!rs_modules_read_settled(modules, address, &word, sizeof word))
			return 0;
		last = rs_max(last, word);
	}
	for (; last >= header.first_hashed && last < SYMBOLS_MAX; last++) {
		if (!rs_modules_read_settled(modules,
					     address + (last - header.first_hashed) * sizeof word,
					     &word, sizeof word))
			return 0;
		if (word & 1)
			return last + 1;
	}
	return 0;
}

static size_t count_symbols(struct rs_modules *modules, const struct tables *tables)
{
	struct {
		uint32_t buckets;
		uint32_t symbols;
	} header;

	if (tables->hash && rs_modules_read_settled(modules, tables->hash, &header, sizeof header))
		return header.symbols;
	return tables->gnu_hash ? count_by_gnu_hash(modules, tables->gnu_hash) : 0;
}

bool rs_module_read_dynamic_symbols(struct rs_modules *modules, const struct rs_module_state *state,
				    struct rs_dynamic_symbols *dynamic)
{
	struct tables tables = find_tables(modules, state);
	size_t count = count_symbols(modules, &tables);

	if (count == 0 || count > SYMBOLS_MAX || tables.names_size > NAMES_SIZE_MAX)
		return false;
	*dynamic = (struct rs_dynamic_symbols){ .symbols = calloc(count, sizeof(Elf64_Sym)),
						.count = count,
						.names = calloc(tables.names_size + 1, 1),
						.names_size = tables.names_size };
	return dynamic->symbols && dynamic->names &&
	       rs_modules_read_settled(modules, tables.symbols, dynamic->symbols,
				       count * sizeof(Elf64_Sym)) &&
	       rs_modules_read_settled(modules, tables.names, dynamic->names, tables.names_size);
}

/* The last dynamic symbol of that name that is `defined`, or is not. */
static bool find_dynamic(struct rs_modules *modules, const struct rs_module *module,
			 const char *name, bool defined, uint64_t *value)
{
	struct rs_dynamic_symbols dynamic = { 0 };
	size_t length = strcspn(name, "@");
	bool found = false;

	if (rs_module_read_dynamic_symbols(modules, rs_module_state(modules, module), &dynamic))
		for (const Elf64_Sym *symbol = dynamic.symbols;
		     symbol < dynamic.symbols + dynamic.count; symbol++) {
			if ((symbol->st_shndx != SHN_UNDEF) != defined ||
			    symbol->st_name >= dynamic.names_size ||
			    strncmp(dynamic.names + symbol->st_name, name, length) != 0 ||
			    dynamic.names[symbol->st_name + length] != '\0')
				continue;
			*value = symbol->st_value;
			found = true;
		}
	free(dynamic.symbols);
	free(dynamic.names);
	return found;
}

uint64_t rs_modules_export(struct rs_modules *modules, const struct rs_module *module,
			   const char *name)
{
	uint64_t value;

	return find_dynamic(modules, module, name, true, &value) ? module->bias + value : 0;
}

bool rs_modules_imports(struct rs_modules *modules, const struct rs_module *module,
			const char *name)
{
	uint64_t value;

	return find_dynamic(modules, module, name, false, &value);
}
