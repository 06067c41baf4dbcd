#include "libclr/assemblies.h"

#include "arch/arch.h"

enum {
	MOST_ASSEMBLIES = 1 << 16,
	LAYOUT_IS_MAPPED = 1
};

struct entry {
	uint64_t module;
	struct rs_clr_assembly *assembly; /* or NULL */
};

struct rs_clr_assemblies {
	RS_ARRAY_OF(struct entry);
};

static bool open_image(struct rs_clr *clr, struct rs_clr_assembly *assembly)
{
	uint64_t file = rs_clr_get(clr, assembly->module, RS_CLR_MODULE_FILE);
	uint64_t layout =
		rs_clr_get(clr, rs_clr_get(clr, file, RS_CLR_FILE_IMAGE), RS_CLR_IMAGE_LAYOUT);
	uint64_t base = rs_clr_get(clr, layout, RS_CLR_LAYOUT_BASE);
	bool mapped = rs_clr_get(clr, layout, RS_CLR_LAYOUT_FLAGS) & LAYOUT_IS_MAPPED;
	const struct rs_mapping *mapping = rs_mappings_find(&clr->subject->image->mappings, base);

	if (!mapping || rs_pe_open(&assembly->pe, rs_clr_input(clr), base,
				   mapped ? RS_PE_MAPPED : RS_PE_FILE) != RS_DECODED)
		return false;
	assembly->path = mapping->name[0] == '/' ? mapping->name : "";
	assembly->range = (struct rs_range){
		base, base + (mapped ? assembly->pe.image_size
				     : rs_clr_get(clr, layout, RS_CLR_LAYOUT_LENGTH))
	};
	return rs_metadata_open(&assembly->metadata, &assembly->pe) == RS_DECODED;
}

const struct rs_clr_assembly *rs_clr_assembly(struct rs_clr *clr, uint64_t module)
{
	if (!clr->assemblies)
		clr->assemblies = calloc(1, sizeof *clr->assemblies);
	struct rs_clr_assemblies *known = clr->assemblies;

	for (size_t i = 0; known && i < known->count; i++)
		if (known->at[i].module == module)
			return known->at[i].assembly;
	struct rs_clr_assembly *assembly = calloc(1, sizeof *assembly);

	if (!assembly || !known || !rs_array_reserve(known, known->count + 1)) {
		free(assembly);
		clr->out_of_memory = true;
		return NULL;
	}
	assembly->module = module;
	if (!open_image(clr, assembly)) {
		free(assembly);
		assembly = NULL;
	}
	known->at[known->count++] = (struct entry){ module, assembly };
	return assembly;
}

static bool list_modules(struct rs_clr *clr, bool only_collectible,
			 struct rs_clr_addresses *modules)
{
	uint64_t list =
		rs_clr_variable(clr, RS_CLR_DOMAIN) + rs_clr_offset(clr, RS_CLR_DOMAIN_ASSEMBLIES);
	uint64_t left = rs_min(rs_clr_get(clr, list, RS_CLR_LIST_COUNT), MOST_ASSEMBLIES);
	uint64_t block = list + rs_clr_offset(clr, RS_CLR_LIST_FIRST);

	for (uint64_t count;
	     left > 0 && (count = rs_min(left, rs_clr_get(clr, block, RS_CLR_BLOCK_COUNT))) > 0;
	     left -= count, block = rs_clr_get(clr, block, RS_CLR_BLOCK_NEXT)) {
		for (uint64_t i = 0; i < count; i++) {
			/* An item begins with its Assembly, and is null once that is unloaded. */
			uint64_t item = rs_clr_word(
				clr, block + rs_clr_offset(clr, RS_CLR_BLOCK_ITEMS) + i * RS_WORD);
			uint64_t assembly = item ? rs_clr_word(clr, item) : 0;

			if (assembly == 0 ||
			    (only_collectible &&
			     !rs_clr_get(clr, assembly, RS_CLR_ASSEMBLY_COLLECTIBLE)))
				continue;
			uint64_t module = rs_clr_get(clr, assembly, RS_CLR_ASSEMBLY_MODULE);

			if (module != 0 && !rs_array_push(modules, module))
				return false;
		}
	}
	clr->faults += left > 0;
	return true;
}

bool rs_clr_list_modules(struct rs_clr *clr, struct rs_clr_addresses *modules)
{
	return list_modules(clr, false, modules);
}

bool rs_clr_list_collectible(struct rs_clr *clr, struct rs_clr_addresses *modules)
{
	return list_modules(clr, true, modules);
}

void rs_clr_assemblies_free(struct rs_clr_assemblies *assemblies)
{
	if (!assemblies)
		return;
	for (size_t i = 0; i < assemblies->count; i++)
		free(assemblies->at[i].assembly);
	rs_array_free(assemblies);
	free(assemblies);
}
