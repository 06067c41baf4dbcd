/* One sorted table of symbols for each module, built on first use. */
#include <libiberty/demangle.h>
#include <string.h>

#include "libimage/elf/module_state.h"
#include "libimage/elf/sections.h"

struct rs_symbol_entry {
	uint64_t start;
	uint64_t size;
	uint64_t reach;   /* the highest end of this entry and those before it: symbols can nest */
	const char *name; /* the linker's, perhaps with a version */
	char *shown;      /* made on first use */
	uint8_t binding;
	uint8_t type;
};

static void add(struct rs_symbol_table *table, const struct rs_module *module,
		const Elf64_Sym *symbol, const char *name)
{
	struct rs_symbol_entry entry = { .start = symbol->st_value,
					 .size = symbol->st_size,
					 .name = name,
					 .binding = ELF64_ST_BIND(symbol->st_info),
					 .type = ELF64_ST_TYPE(symbol->st_info) };

	if (!name || !name[0] || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
	    entry.type == STT_SECTION || entry.type == STT_FILE)
		return;
	if (entry.type != STT_TLS) {
		entry.start += module->bias;
		if (entry.start < module->range.start || entry.start > module->range.end ||
		    entry.size > module->range.end - entry.start)
			return;
	}
	(void)rs_array_push(table, entry); /* without memory, an address stays nameless */
}

/* True if the file has symbols in a section of this type. */
static bool add_section(struct rs_symbol_table *table, const struct rs_module *module, Elf *elf,
			GElf_Word type)
{
	size_t before = table->count;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Sym symbol;

		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
			add(table, module, &symbol,
			    elf_strptr(elf, header.sh_link, symbol.st_name));
		break;
	}
	return table->count > before;
}

static void add_from_memory(struct rs_symbol_table *table, struct rs_modules *modules,
			    const struct rs_module_state *state)
{
	struct rs_dynamic_symbols dynamic = { 0 };

	if (rs_module_read_dynamic_symbols(modules, state, &dynamic))
		for (size_t i = 0; i < dynamic.count; i++)
			if (dynamic.symbols[i].st_name < dynamic.names_size)
				add(table, &state->module, &dynamic.symbols[i],
				    dynamic.names + dynamic.symbols[i].st_name);
	table->dynamic_names = dynamic.names;
	free(dynamic.symbols);
}

/* Each is an Elf64_Sym, then its name with a final zero. */
static bool add_recorded(struct rs_symbol_table *table, const struct rs_image *image,
			 const struct rs_module *module)
{
	struct rs_cursor in = rs_image_attachment(image, module->range.start, RS_ATTACHED_SYMBOLS);
	struct rs_cursor name;
	Elf64_Sym symbol;

	if (in.left == 0 || in.at[in.left - 1] != '\0')
		return false;
	while (rs_cursor_copy(&in, &symbol, sizeof symbol) && rs_cursor_until(&in, '\0', &name))
		add(table, module, &symbol, (const char *)name.at);
	return true;
}

/* Positive if `a` has the name that a programmer would sooner know: read, not __libc_read. */
static int compare_aliases(const struct rs_symbol_entry *a, const struct rs_symbol_entry *b)
{
	int order = rs_compare(a->binding != STB_LOCAL, b->binding != STB_LOCAL);

	if (order == 0)
		order = rs_compare(strspn(b->name, "_"), strspn(a->name, "_"));
	if (order == 0)
		order = rs_compare(strcspn(b->name, "@"), strcspn(a->name, "@"));
	return order != 0 ? order : strcmp(b->name, a->name);
}

static int compare_entries(const void *left, const void *right)
{
	const struct rs_symbol_entry *a = left;
	const struct rs_symbol_entry *b = right;

	if (a->start != b->start)
		return rs_compare(a->start, b->start);
	return a->size != b->size ? rs_compare(b->size, a->size) : compare_aliases(a, b);
}

static void build_table(struct rs_modules *modules, struct rs_module_state *state)
{
	const struct rs_module *module = &state->module;
	struct rs_symbol_table *table = &state->symbols;
	Elf *binary = rs_module_elf(modules, module);
	uint64_t reach = 0;

	table->whole =
		add_section(table, module, binary, SHT_SYMTAB) ||
		add_section(table, module, rs_module_debug_elf(modules, module), SHT_SYMTAB) ||
		add_section(table, module, state->downloaded.elf, SHT_SYMTAB);
	if (!table->whole && add_recorded(table, modules->image, module)) {
		table->whole =
			rs_image_attachment(modules->image, module->range.start, RS_ATTACHED_DWARF)
				.left > 0;
	} else if (!table->whole) {
		if (!add_section(table, module, binary, SHT_DYNSYM))
			add_from_memory(table, modules, state);
		/* It has only the functions that the dynamic symbols lack. */
		add_section(table, module, rs_elf_open_mini_debug(binary, &state->mini_debug),
			    SHT_SYMTAB);
	}
	rs_array_sort(table, compare_entries);
	for (size_t i = 0; i < table->count; i++) {
		if (table->at[i].type != STT_TLS)
			reach = rs_max(reach, table->at[i].start + table->at[i].size);
		table->at[i].reach = reach;
	}
	table->built = true;
}

static struct rs_symbol_table *table_at_hand(struct rs_modules *modules,
					     const struct rs_module *module)
{
	struct rs_module_state *state = rs_module_state(modules, module);

	if (!state->symbols.built)
		build_table(modules, state);
	return &state->symbols;
}

static struct rs_symbol_table *table_of(struct rs_modules *modules, const struct rs_module *module)
{
	struct rs_module_state *state = rs_module_state(modules, module);
	struct rs_symbol_table *table = table_at_hand(modules, module);

	if (table->whole || !rs_module_download(modules, module))
		return table;
	state->earlier_symbols = *table;
	*table = (struct rs_symbol_table){ 0 };
	build_table(modules, state);
	table->whole = true;
	return table;
}

bool rs_module_has_local_symbols(struct rs_modules *modules, const struct rs_module *module)
{
	const struct rs_symbol_table *table = table_of(modules, module);

	for (size_t i = 0; i < table->count; i++)
		if (table->at[i].binding == STB_LOCAL && table->at[i].type == STT_OBJECT)
			return true;
	return false;
}

struct rs_bytes rs_module_pack_symbols(struct rs_modules *modules, const struct rs_module *module,
				       bool only_named)
{
	/* Few of a process's libraries matter, so a recording downloads for the program alone. */
	const struct rs_symbol_table *table = only_named
						      ? &rs_module_state(modules, module)->symbols
					      : module->executable ? table_of(modules, module)
								   : table_at_hand(modules, module);
	struct rs_bytes packed = { 0 };

	for (size_t i = 0; i < table->count; i++) {
		const struct rs_symbol_entry *entry = &table->at[i];
		Elf64_Sym symbol = { .st_info = (uint8_t)ELF64_ST_INFO(entry->binding, entry->type),
				     .st_shndx = 1,
				     .st_value = entry->start -
						 (entry->type == STT_TLS ? 0 : module->bias),
				     .st_size = entry->size };

		if (only_named && !entry->shown)
			continue;
		rs_bytes_append(&packed, &symbol, sizeof symbol);
		rs_bytes_append(&packed, entry->name, strlen(entry->name) + 1);
	}
	return packed;
}

void rs_symbol_table_free(struct rs_symbol_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		free(table->at[i].shown);
	rs_array_free(table);
	free(table->dynamic_names);
}

/* Rust's lazy_static! keeps the value of NAME in "<NAME as Deref>::deref::__stability::LAZY". */
static char *drop_lazy_static(char *name)
{
	char *ending = strstr(name, " as core::ops::deref::Deref>::deref::__stability::LAZY");

	if (name[0] == '<' && ending) {
		*ending = '\0';
		memmove(name, name + 1, strlen(name));
	}
	return name;
}

char *rs_source_name(const char *name)
{
	static const char *const suffixes[] = { ".cold",       ".constprop.", ".isra.", ".llvm.",
						".localalias", ".lto_priv.",  ".part." };
	char *plain = strndup(name, strcspn(name, "@"));

	if (!plain)
		return NULL;
	for (size_t i = 0; i < RS_COUNT(suffixes); i++) {
		char *suffix = strstr(plain, suffixes[i]);

		if (!suffix || suffix == plain)
			continue;
		const char *rest = suffix + strlen(suffixes[i]);

		if (*rest == '\0' || strchr(".0123456789", *rest))
			*suffix = '\0';
	}
	char *demangled = cplus_demangle(plain, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);

	if (!demangled)
		return plain;
	free(plain);
	return drop_lazy_static(demangled);
}

static bool describe(struct rs_symbol_entry *entry, struct rs_symbol *symbol)
{
	if (!entry)
		return false;
	if (!entry->shown)
		entry->shown = rs_source_name(entry->name);
	*symbol = (struct rs_symbol){ entry->shown ? entry->shown : entry->name, entry->start,
				      entry->size };
	return true;
}

static bool starts_by(const void *item, uint64_t address)
{
	return ((const struct rs_symbol_entry *)item)->start <= address;
}

static struct rs_symbol_entry *holder_of(struct rs_symbol_table *table, uint64_t address)
{
	size_t low = rs_array_bisect(table, starts_by, address);

	for (; table->at && low > 0 && table->at[low - 1].reach > address; low--) {
		struct rs_symbol_entry *entry = &table->at[low - 1];

		if (entry->type != STT_TLS && address - entry->start < entry->size)
			return entry;
	}
	return NULL;
}

bool rs_modules_symbol(struct rs_modules *modules, uint64_t address, struct rs_symbol *symbol)
{
	const struct rs_module *module = rs_modules_find_code(modules, address);

	return module && describe(holder_of(table_of(modules, module), address), symbol);
}

bool rs_modules_tls_symbol(struct rs_modules *modules, const struct rs_module *module,
			   uint64_t offset, struct rs_symbol *symbol)
{
	struct rs_symbol_table *table = table_of(modules, module);
	size_t end = rs_array_bisect(table, starts_by, offset);

	while (end > 0 && (table->at[end - 1].type != STT_TLS || table->at[end - 1].size == 0))
		end--;
	return end > 0 && offset - table->at[end - 1].start < table->at[end - 1].size &&
	       describe(&table->at[end - 1], symbol);
}

/* 0 unless the entry has this name; more for what the linker would choose. */
static int fitness(const struct rs_symbol_entry *entry, const char *name, size_t length)
{
	if (strncmp(entry->name, name, length) != 0)
		return 0;
	const char *version = entry->name + length;

	if (version[0] != '\0' && version[0] != '@')
		return 0;
	bool current = version[0] == '\0' || version[1] == '@';

	return entry->binding == STB_LOCAL ? 1 : 2 + current;
}

bool rs_modules_lookup(struct rs_modules *modules, const struct rs_module *module, const char *name,
		       struct rs_symbol *symbol)
{
	struct rs_symbol_table *table = table_of(modules, module);
	size_t length = strlen(name);
	struct rs_symbol_entry *best = NULL;
	int best_fitness = 0;

	for (size_t i = 0; i < table->count; i++) {
		int fit = fitness(&table->at[i], name, length);

		if (fit > best_fitness) {
			best = &table->at[i];
			best_fitness = fit;
		}
	}
	return describe(best, symbol);
}

void rs_modules_visit_functions(struct rs_modules *modules, const struct rs_module *module,
				void (*visit)(void *context, const char *name, uint64_t start),
				void *context)
{
	const struct rs_symbol_table *table = table_of(modules, module);

	for (size_t i = 0; i < table->count; i++)
		if (table->at[i].type == STT_FUNC)
			visit(context, table->at[i].name, table->at[i].start);
}
