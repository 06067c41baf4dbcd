#include "libclr/loaded.h"

#include "arch/arch.h"
#include "libclr/assemblies.h"

enum {
	/* A table's buckets follow their number, the table that is to replace it, and an age. */
	FIRST_BUCKET = 3,
	ENDS_CHAIN = 1,
	MOST_STEPS = 1 << 22, /* in all modules */
};

struct lister {
	struct rs_clr *clr;
	struct rs_clr_loaded *loaded;
	uint64_t steps;
};

static bool goes_on(struct lister *lister)
{
	return ++lister->steps < MOST_STEPS;
}

static void add(struct lister *lister, uint64_t address)
{
	struct rs_clr_type type;

	if (address == 0 || rs_clr_is_description(address) ||
	    !rs_clr_read_type(lister->clr, address, &type) || type.element != 0)
		return;
	struct rs_clr_loaded_type entry = { type.module, type.token, address };

	lister->clr->out_of_memory |= !rs_array_push(lister->loaded, entry);
}

static void add_definitions(struct lister *lister, uint64_t module)
{
	const struct rs_clr_assembly *assembly = rs_clr_assembly(lister->clr, module);
	uint32_t rows = assembly ? assembly->metadata.tables[RS_TOKEN_TYPE_DEF >> 24].rows : 0;

	for (uint32_t row = 1; row <= rows && goes_on(lister); row++)
		add(lister, rs_clr_loaded_type(lister->clr, module, RS_TOKEN_TYPE_DEF | row));
}

static void add_instantiations(struct lister *lister, uint64_t module)
{
	struct rs_clr *clr = lister->clr;
	uint64_t table = rs_clr_get(clr, module, RS_CLR_MODULE_INSTANTIATIONS);
	uint64_t buckets = rs_clr_get(clr, table, RS_CLR_TYPE_TABLE_BUCKETS);
	uint64_t count = rs_clr_word(clr, buckets);

	for (uint64_t i = 0; i < count && goes_on(lister); i++)
		for (uint64_t entry = rs_clr_word(clr, buckets + (FIRST_BUCKET + i) * RS_WORD);
		     entry != 0 && !(entry & ENDS_CHAIN) && goes_on(lister);
		     entry = rs_clr_get(clr, entry, RS_CLR_TYPE_ENTRY_NEXT))
			add(lister,
			    rs_align_down(rs_clr_get(clr, entry, RS_CLR_TYPE_ENTRY_VALUE), 2));
}

static int compare_types(const void *left, const void *right)
{
	const struct rs_clr_loaded_type *a = left;
	const struct rs_clr_loaded_type *b = right;

	if (a->module != b->module)
		return rs_compare(a->module, b->module);
	return a->token != b->token ? rs_compare(a->token, b->token)
				    : rs_compare(a->address, b->address);
}

void rs_clr_list_loaded(struct rs_clr *clr, struct rs_clr_loaded *loaded)
{
	RS_AUTO_FREE struct rs_clr_addresses modules = { 0 };
	struct lister lister = { clr, loaded, 0 };

	clr->out_of_memory |= !rs_clr_list_modules(clr, &modules);
	for (size_t i = 0; i < modules.count; i++) {
		add_definitions(&lister, modules.at[i]);
		add_instantiations(&lister, modules.at[i]);
	}
	rs_array_sort(loaded, compare_types);
}

static bool type_precedes(const void *item, uint64_t key)
{
	return compare_types(item, (const void *)(uintptr_t)key) < 0;
}

size_t rs_clr_loaded_from(const struct rs_clr_loaded *loaded, const struct rs_clr_type *definition)
{
	const struct rs_clr_loaded_type key = { definition->module, definition->token, 0 };

	return rs_array_bisect(loaded, type_precedes, (uintptr_t)&key);
}
