#include "libclr/keepers.h"

#include "arch/arch.h"
#include "libclr/assemblies.h"
#include "libclr/names.h"
#include "libclr/types.h"

/* The contract does not give these. A resolver must name its method, and a handle must lie in a
 * table among those of its kind. */
enum {
	HANDLE_AFTER_STUB_HEAP = 40, /* in a LoaderAllocator */
	RESOLVER_AFTER_NAME = 8,     /* in a DynamicMethodDesc */
	RESOLVER_METHOD_AT = 8,
	RESOLVER_HANDLE_AT = 24,
};

static bool repeats_last(const struct rs_clr_roots *roots, const struct rs_clr_root *root)
{
	const struct rs_clr_root *last = roots->count ? &roots->at[roots->count - 1] : NULL;

	return last && last->slot == root->slot && last->thread == root->thread &&
	       last->frame_sp == root->frame_sp;
}

/* A guess may lead to code that is being made or has been freed, and so has no handle. */
static void add(struct rs_clr_scan *scan, struct rs_clr_root root, uint64_t handle_at)
{
	struct rs_clr *clr = scan->clr;
	uint64_t faults = clr->faults;

	root.source = RS_CLR_KEEPS_CODE;
	root.slot = rs_clr_word(clr, handle_at);
	if (root.slot != 0 && rs_clr_is_long_weak_handle(clr, root.slot))
		root.value = rs_clr_word(clr, root.slot);
	else if (root.slot != 0 || !root.conservative)
		scan->keepers_unread = true;
	scan->keepers_unread |= clr->faults != faults;
	if (!repeats_last(scan->roots, &root))
		rs_clr_add_root(scan, root);
}

static uint64_t place_of_handle(const struct rs_clr *clr, uint64_t allocator)
{
	return allocator + rs_clr_offset(clr, RS_CLR_ALLOCATOR_STUB_HEAP) + HANDLE_AFTER_STUB_HEAP;
}

bool rs_clr_is_collectible(struct rs_clr *clr, uint64_t type)
{
	uint64_t assembly =
		rs_clr_get(clr, rs_clr_loader_of_type(clr, type), RS_CLR_MODULE_ASSEMBLY);

	return rs_clr_get(clr, assembly, RS_CLR_ASSEMBLY_COLLECTIBLE);
}

uint64_t rs_clr_keeper_of_type(struct rs_clr *clr, uint64_t type)
{
	if (!rs_clr_is_collectible(clr, type))
		return 0;
	uint64_t allocator =
		rs_clr_get(clr, rs_clr_loader_of_type(clr, type), RS_CLR_MODULE_ALLOCATOR);
	uint64_t handle = rs_clr_word(clr, place_of_handle(clr, allocator));

	return rs_clr_is_long_weak_handle(clr, handle) ? rs_clr_word(clr, handle) : 0;
}

static void keep_allocator(struct rs_clr_scan *scan, struct rs_clr_root root, uint64_t allocator)
{
	add(scan, root, place_of_handle(scan->clr, allocator));
}

static void keep_module(struct rs_clr_scan *scan, struct rs_clr_root root, uint64_t module)
{
	struct rs_clr *clr = scan->clr;
	uint64_t assembly = rs_clr_get(clr, module, RS_CLR_MODULE_ASSEMBLY);

	if (module == 0 || rs_clr_get(clr, assembly, RS_CLR_ASSEMBLY_MODULE) != module)
		scan->keepers_doubted = true;
	else if (rs_clr_get(clr, assembly, RS_CLR_ASSEMBLY_COLLECTIBLE))
		keep_allocator(scan, root, rs_clr_get(clr, module, RS_CLR_MODULE_ALLOCATOR));
}

static void keep_resolver(struct rs_clr_scan *scan, struct rs_clr_root root, uint64_t method)
{
	struct rs_clr *clr = scan->clr;
	uint64_t resolver = rs_clr_word(clr, method + rs_clr_offset(clr, RS_CLR_DYNAMIC_NAME) +
						     RESOLVER_AFTER_NAME);

	if (rs_clr_word(clr, resolver + RESOLVER_METHOD_AT) == method)
		add(scan, root, resolver + RESOLVER_HANDLE_AT);
	else
		scan->keepers_unread = true;
}

/* False unless a MethodDesc is there. */
static bool keep_method(struct rs_clr_scan *scan, struct rs_clr_root root, uint64_t address)
{
	struct rs_clr_method method;

	if (!rs_clr_read_method(scan->clr, address, &method))
		return false;
	if (method.emitted)
		keep_resolver(scan, root, address);
	else
		keep_module(scan, root, rs_clr_loader_of_method(scan->clr, &method));
	return true;
}

static struct rs_clr_root root_of(const struct rs_clr_scan *scan, const char *method, uint64_t sp)
{
	return (struct rs_clr_root){ .thread = scan->stack.captured,
				     .frame_sp = sp,
				     .method = method };
}

void rs_clr_keep_method(struct rs_clr_scan *scan, const struct rs_clr_step *step)
{
	const char *name = rs_clr_method_name(scan->clr, step->code.method);

	if (!keep_method(scan, root_of(scan, name, step->activation.sp), step->code.method))
		scan->keepers_unread = true;
}

void rs_clr_keep_context(struct rs_clr_scan *scan, enum rs_argument_kind kind, uint64_t context,
			 const char *user, uint64_t sp)
{
	struct rs_clr *clr = scan->clr;
	struct rs_clr_root root = root_of(scan, user, sp);
	uint64_t faults = clr->faults;
	struct rs_clr_type type;

	if (context == 0)
		return;
	if (kind == RS_ARGUMENT_TYPE_CONTEXT && rs_clr_read_type(clr, context, &type))
		keep_module(scan, root, rs_clr_loader_of_type(clr, context));
	else if (kind == RS_ARGUMENT_TYPE_CONTEXT || !keep_method(scan, root, context))
		scan->keepers_doubted = true;
	clr->faults = faults;
}

void rs_clr_keep_emitted_at(struct rs_clr_scan *scan, uint64_t address)
{
	struct rs_clr *clr = scan->clr;
	uint64_t faults = clr->faults;
	struct rs_clr_method method;
	struct rs_clr_code code;

	if (rs_ranges_hold(&scan->collectible_code, address) &&
	    rs_clr_find_code(clr, address, &code) &&
	    rs_clr_read_method(clr, code.method, &method) && method.emitted) {
		struct rs_clr_root root = root_of(scan, rs_clr_method_name(clr, code.method), 0);

		root.conservative = true;
		keep_resolver(scan, root, code.method);
	}
	scan->keepers_unread |= clr->faults != faults;
}

/* Each is a range of one byte, so that assemblies which share one give it once. */
static bool list_allocators(struct rs_clr *clr, struct rs_ranges *allocators)
{
	RS_AUTO_FREE struct rs_clr_addresses modules = { 0 };
	uint64_t faults = clr->faults;

	clr->out_of_memory |= !rs_clr_list_collectible(clr, &modules);
	for (size_t i = 0; i < modules.count; i++) {
		uint64_t at = rs_clr_get(clr, modules.at[i], RS_CLR_MODULE_ALLOCATOR);

		clr->out_of_memory |= !rs_ranges_add(allocators, (struct rs_range){ at, at + 1 });
	}
	rs_ranges_normalise(allocators);
	return clr->faults == faults;
}

void rs_clr_keep_doubted_assemblies(struct rs_clr_scan *scan)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges allocators = { 0 };
	size_t first = scan->roots->count;
	/* Even without a doubt, so that a rehearsal learns these pages for a hold that has one. */
	bool whole = list_allocators(scan->clr, &allocators);

	if (!scan->keepers_doubted)
		return;
	scan->keepers_unread |= !whole || !scan->collectible_code_whole;
	for (size_t i = 0; i < allocators.count; i++)
		keep_allocator(scan, (struct rs_clr_root){ .conservative = true },
			       allocators.at[i].start);
	if (scan->roots->count > first)
		rs_notes_remark(&scan->roots->notes, "collectible-assumed",
				"not every frame could be decoded, so each collectible assembly is "
				"taken to be in use");
}
