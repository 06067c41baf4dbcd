/* An image as an address space of libunwind. */
#include "libscan/unwind.h"

#include <dwarf.h>
#include <string.h>

#include "libimage/elf/module_files.h"
#include "libscan/walk.h"

/* Exported for remote unwinders, libunwind-ptrace among them, but in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
			unw_proc_info_t *info, int need_unwind_info, void *argument);

/* libunwind reads a search table as target memory. One that we built appears at this address,
 * which is not canonical and so cannot be the target's. */
#define BUILT_TABLE (UINT64_C(1) << 62)

struct eh_frame_hdr {
	uint8_t version;
	uint8_t pointer_encoding;
	uint8_t count_encoding;
	uint8_t table_encoding;
	int32_t eh_frame;
	uint32_t count;
};

/* As in .eh_frame_hdr: both are offsets from the table's base. */
struct entry {
	int32_t function;
	int32_t description;
};

struct entries {
	RS_ARRAY_OF(struct entry);
};

struct table {
	bool loaded;
	uint64_t base;
	uint64_t address;
	uint64_t count;
	struct entries built;
};

struct rs_unwinder {
	struct rs_image *image;
	struct rs_modules *modules;
	unw_addr_space_t space;
	struct rs_walker walker;
	struct table *tables;      /* one for each module */
	const struct entry *shown; /* at BUILT_TABLE, during a search */
	size_t shown_count;
	struct rs_range searched_data; /* of the module whose table is being searched */
	const struct rs_trace *trace;  /* that is being unwound, or NULL */
	struct rs_map rules;
	bool out_of_memory;
};

/* The image is younger than a trace, so of its memory only what describes the code still holds. */
static bool is_outdated(const struct rs_unwinder *unwinder, uint64_t address)
{
	const struct rs_mappings *mappings = &unwinder->image->mappings;

	return !rs_modules_find(unwinder->modules, address) ||
	       rs_mappings_find(mappings, address) ==
		       rs_mappings_find(mappings, rs_sp(&unwinder->trace->context));
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
		      void *argument)
{
	struct rs_unwinder *unwinder = argument;
	uint64_t index = (address - BUILT_TABLE) / sizeof(struct entry);

	(void)space;
	if (write)
		return -UNW_EINVAL;
	if (unwinder->shown && index < unwinder->shown_count) {
		memcpy(word, &unwinder->shown[index], sizeof *word);
		return 0;
	}
	if (unwinder->trace && rs_trace_word(unwinder->trace, address, word))
		return 0;
	if (!(unwinder->trace && is_outdated(unwinder, address)) &&
	    rs_modules_read(unwinder->modules, address, word, sizeof *word) == sizeof *word)
		return 0;
	/* A function with cleanup code names its personality routine through a variable, which an
	 * image of stacks lacks. libunwind insists on reading it, though only a throw needs it. */
	*word = 0;
	return rs_range_holds(unwinder->searched_data, address) ? 0 : -UNW_EINVAL;
}

static int search(struct rs_unwinder *unwinder, const struct table *table, uint64_t pc,
		  unw_proc_info_t *info, int need_unwind_info)
{
	unw_dyn_info_t remote = {
		.start_ip = pc,
		.end_ip = pc + 1,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = table->base,
			   .table_len = table->count * sizeof(struct entry) / sizeof(unw_word_t),
			   .table_data = table->address },
	};

	unwinder->shown = table->built.at;
	unwinder->shown_count = table->built.count;
	int rc =
		search_unwind_table(unwinder->space, pc, &remote, info, need_unwind_info, unwinder);

	unwinder->shown = NULL;
	return rc;
}

static bool use_linked_table(struct rs_unwinder *unwinder, struct rs_range place,
			     struct table *table)
{
	struct eh_frame_hdr header;

	if (rs_range_size(place) < sizeof header ||
	    rs_modules_read(unwinder->modules, place.start, &header, sizeof header) < sizeof header)
		return false;
	if (header.version != 1 || header.pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
	    header.count_encoding != DW_EH_PE_udata4 ||
	    header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    header.count > (rs_range_size(place) - sizeof header) / sizeof(struct entry))
		return false;
	table->base = place.start;
	table->address = place.start + sizeof header;
	table->count = header.count;
	return true;
}

/* Has libunwind decode one description, by a search of a table that holds nothing else. It fills
 * in the function's bounds before it finds that they miss the address sought. */
static struct rs_range bounds_of(struct rs_unwinder *unwinder, const struct table *table,
				 int32_t description)
{
	struct entry entry = { .description = description };
	struct table single = { .base = table->base,
				.address = BUILT_TABLE,
				.count = 1,
				.built = { .at = &entry, .count = 1 } };
	unw_proc_info_t info = { 0 };

	search(unwinder, &single, table->base, &info, 0);
	return (struct rs_range){ info.start_ip, info.end_ip };
}

static bool add_entry(struct rs_unwinder *unwinder, struct table *table, int32_t description)
{
	struct rs_range bounds = bounds_of(unwinder, table, description);
	int64_t function = (int64_t)(bounds.start - table->base);

	return bounds.start >= bounds.end || function < INT32_MIN || function > INT32_MAX ||
	       rs_array_push(&table->built, (struct entry){ (int32_t)function, description });
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left;
	const struct entry *b = right;

	return (a->function > b->function) - (a->function < b->function);
}

/* gcc links static programs without a search table. */
static void build_table(struct rs_unwinder *unwinder, struct rs_range eh_frame, struct table *table)
{
	struct {
		uint32_t length; /* of what follows it */
		uint32_t parent; /* 0 in a common entry, which describes no function */
	} head;
	uint64_t size = rs_min(rs_range_size(eh_frame), INT32_MAX);

	table->base = eh_frame.start;
	table->address = BUILT_TABLE;
	for (uint64_t at = 0; at + sizeof head <= size; at += sizeof head.length + head.length) {
		if (rs_modules_read(unwinder->modules, table->base + at, &head, sizeof head) <
			    sizeof head ||
		    head.length == 0)
			break;
		if (head.parent != 0 && !add_entry(unwinder, table, (int32_t)at))
			unwinder->out_of_memory = true;
	}
	rs_array_sort(&table->built, compare_entries);
	table->count = table->built.count;
}

/* The caller clears `searched_data` when it has done with the table. */
static const struct table *begin_search(struct rs_unwinder *unwinder,
					const struct rs_module *module)
{
	struct rs_modules *modules = unwinder->modules;
	struct table *table = &unwinder->tables[rs_modules_index(modules, module)];

	unwinder->searched_data = module->data;
	if (!table->loaded && !use_linked_table(unwinder, module->eh_frame_hdr, table))
		build_table(unwinder, rs_module_section(modules, module, ".eh_frame"), table);
	table->loaded = true;
	return table;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
			  int need_unwind_info, void *argument)
{
	struct rs_unwinder *unwinder = argument;
	const struct rs_module *module = rs_modules_find(unwinder->modules, pc);

	(void)space;
	if (!module)
		return -UNW_ENOINFO;
	int rc = search(unwinder, begin_search(unwinder, module), pc, info, need_unwind_info);

	unwinder->searched_data = (struct rs_range){ 0 };
	return rc;
}

static bool is_code(const struct rs_walk_source *source, uint64_t address)
{
	const struct rs_unwinder *unwinder = source->argument;
	const struct rs_mapping *mapping = rs_mappings_find(&unwinder->image->mappings, address);

	return mapping && (mapping->access & RS_EXECUTE);
}

static bool module_code(const struct rs_walk_source *source, uint64_t address, struct rs_code *code)
{
	const struct rs_unwinder *unwinder = source->argument;

	*code = rs_modules_code(unwinder->modules);
	return rs_modules_find(unwinder->modules, address) != NULL;
}

int rs_unwinder_open(struct rs_image *image, struct rs_modules *modules,
		     struct rs_unwinder **unwinder, struct rs_error *err)
{
	unw_accessors_t accessors = { .find_proc_info = find_proc_info, .access_mem = access_mem };
	struct rs_unwinder *made = calloc(1, sizeof *made);

	*unwinder = NULL;
	if (!made)
		return rs_fail_memory(err);
	made->image = image;
	made->modules = modules;
	made->tables = calloc(rs_modules_count(modules) + 1, sizeof *made->tables);
	made->space = unw_create_addr_space(&accessors, 0);
	struct rs_walk_source source = { .space = made->space,
					 .argument = made,
					 .is_code = is_code,
					 .module_code = module_code };
	int rc = made->tables && made->space ? rs_walker_open(&made->walker, &source, err)
					     : rs_fail_memory(err);

	if (rc < 0)
		rs_unwinder_close(made);
	else
		*unwinder = made;
	return rc;
}

void rs_unwinder_close(struct rs_unwinder *unwinder)
{
	if (!unwinder)
		return;
	rs_walker_close(&unwinder->walker);
	if (unwinder->space)
		unw_destroy_addr_space(unwinder->space);
	for (size_t i = 0; unwinder->tables && i < rs_modules_count(unwinder->modules); i++)
		rs_array_free(&unwinder->tables[i].built);
	rs_map_free(&unwinder->rules);
	free(unwinder->tables);
	free(unwinder);
}

bool rs_unwinder_list_functions(struct rs_unwinder *unwinder, const struct rs_module *module,
				struct rs_ranges *functions)
{
	const struct table *table = begin_search(unwinder, module);
	bool done = !unwinder->out_of_memory;
	struct entry entry;

	for (uint64_t i = 0; done && i < table->count; i++) {
		if (table->built.at)
			entry = table->built.at[i];
		else if (rs_modules_read(unwinder->modules, table->address + i * sizeof entry,
					 &entry, sizeof entry) < sizeof entry)
			break;
		done = rs_array_push(functions, bounds_of(unwinder, table, entry.description));
	}
	unwinder->searched_data = (struct rs_range){ 0 };
	return done;
}

int rs_unwind(struct rs_unwinder *unwinder, struct rs_managed_code *managed,
	      const struct rs_thread *thread, struct rs_frames *frames, struct rs_error *err)
{
	unwinder->walker.source.managed = managed;
	int rc = rs_walk(&unwinder->walker, &thread->context, frames, err);

	return unwinder->out_of_memory ? rs_fail_memory(err) : rc;
}

int rs_unwind_trace(struct rs_unwinder *unwinder, const struct rs_trace *trace,
		    struct rs_frames *frames, struct rs_error *err)
{
	unwinder->trace = trace;
	unwinder->walker.rules = &unwinder->rules;
	unwinder->walker.from_entry = true;
	int rc = rs_unwind(unwinder, NULL, &(struct rs_thread){ .context = trace->context }, frames,
			   err);

	unwinder->trace = NULL;
	unwinder->walker.rules = NULL;
	unwinder->walker.from_entry = false;
	return rc;
}
