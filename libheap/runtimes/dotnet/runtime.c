/* .NET's parts, in the order in which they read (docs/internals/coreclr.md). */
#include "libheap/runtimes/runtime.h"

#include "libclr/collector.h"
#include "libheap/runtimes/dotnet/names.h"

static void free_state(void *state)
{
	struct rs_dn *dn = state;

	rs_clr_close(&dn->clr);
	rs_array_free(&dn->threads);
	rs_clr_regions_free(&dn->regions);
	rs_array_free(&dn->loaded);
	rs_dn_free_classes(dn);
	rs_map_free(&dn->texts);
	rs_array_free(&dn->variables);
	free(dn);
}

static int read_parts(struct rs_dn *dn)
{
	struct rs_heap *heap = dn->heap;

	if (rs_clr_is_collecting(dn->clr))
		return rs_heap_refuse_runtime(heap, true,
					      "a collection was moving them; try again");
	if (!rs_clr_list_threads(dn->clr, &dn->threads))
		return rs_fail_memory(heap->err);
	if (!rs_clr_list_regions(dn->clr, &dn->threads, &dn->regions))
		return rs_heap_refuse_runtime(heap, true,
					      "the collector's list of regions makes no sense, as "
					      "while the runtime starts or "
					      "changes it; try again");
	rs_clr_list_loaded(dn->clr, &dn->loaded);
	if (rs_dn_claim(dn) < 0 || rs_dn_read_objects(dn) < 0 || rs_dn_read_variables(dn) < 0)
		return heap->err->code;
	return rs_dn_read_references(dn);
}

/* The heap's `runtime_state` is a struct rs_dn. */
static int read_heap(struct rs_heap *heap, const struct rs_module *module)
{
	struct rs_dn *dn = heap->runtime_state = calloc(1, sizeof *dn);

	(void)module;
	if (!dn)
		return rs_fail_memory(heap->err);
	dn->heap = heap;
	if (rs_clr_open(heap->subject, RS_CLR_EXACT, &dn->clr, heap->err) < 0)
		return heap->err->code;
	int status = read_parts(dn);

	return dn->clr->out_of_memory ? rs_fail_memory(heap->err) : status;
}

static bool find_owners(struct rs_owners *owners, struct rs_heap *heap, struct rs_types *types)
{
	const struct rs_dn *dn = heap->runtime_state;
	bool added = true;

	(void)types;
	for (size_t i = 0; added && i < dn->variables.count; i++) {
		const struct rs_dn_variable *it = &dn->variables.at[i];

		added = it->owner.name
				? rs_owners_add_variable(owners, heap, it->owner, it->slot,
							 it->value)
				: rs_owners_add_instance(owners, heap, (uint32_t)owners->count - 1,
							 it->slot, it->value);
	}
	return added;
}

static bool deals_out(const struct rs_heap *heap, uint64_t start)
{
	return rs_ranges_hold(&heap->traced, start);
}

const struct rs_runtime rs_dotnet_runtime = {
	.name = ".NET",
	.libraries = { "libcoreclr.so" },
	.symbol = "DotNetRuntimeContractDescriptor",
	.own = { "libcoreclr.so", "libclr" },
	.read = read_heap,
	.free = free_state,
	.find_owners = find_owners,
	.naming = &rs_dn_names,
	.deals_out = deals_out,
	.garbage_advice = rs_dn_garbage_advice,
};
