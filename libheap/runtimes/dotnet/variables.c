/* The roots, and the names that they go by. Static fields lie in arrays that handles keep, so their
 * words are made owners too. */
#include "libclr/keepers.h"
#include "libclr/names.h"
#include "libclr/statics.h"
#include "libheap/runtimes/dotnet/classes.h"
#include "libheap/runtimes/dotnet/names.h"
#include "libheap/runtimes/dotnet/spelling.h"
#include "libheap/runtimes/runtime.h"

/* The framework's variables lead to timers, pools and hosts, and so to nearly everything. They come
 * after the program's frames, and its frames after them. */
#define FRAMEWORK_DEPTH (UINT64_C(1) << 62)

static void add(struct rs_dn *dn, struct rs_owner owner, uint64_t slot, uint64_t value)
{
	struct rs_dn_variable variable = { owner, slot, value };

	dn->clr->out_of_memory |= !rs_array_push(&dn->variables, variable);
}

static void add_static(struct rs_dn *dn, uint64_t address, const struct rs_clr_declared *field,
		       const struct rs_clr_thread *thread)
{
	struct rs_clr *clr = dn->clr;
	uint64_t slot = rs_clr_static_slot(clr, address, field, thread ? thread->address : 0);
	uint64_t value = rs_heap_word(dn->heap, slot);
	struct rs_clr_type type;

	if (slot % RS_WORD != 0 || !rs_clr_read_type(clr, address, &type) ||
	    (rs_dn_is_address(field->element) ? !rs_blocks_find(&dn->heap->blocks, value) ||
							rs_ranges_hold(&dn->heap->traced, value)
					      : !rs_dn_class_of(dn, value)))
		return;
	const char *name = rs_clr_type_name(clr, address, false);
	bool frameworks = rs_dn_is_frameworks(name);

	add(dn,
	    (struct rs_owner){ .tier = frameworks ? RS_TIER_LOCAL : RS_TIER_VARIABLE,
			       .source = thread ? RS_SOURCE_TLS : RS_SOURCE_GLOBAL,
			       .tid = thread ? thread->captured->tid : 0,
			       .address = slot,
			       .name = (char *)rs_dn_text(dn, "%s.%s", rs_dn_shorten(dn, name),
							  rs_dn_field_name(dn, &type, field)),
			       .depth = frameworks ? FRAMEWORK_DEPTH : 0,
			       .identity = thread ? address << 16 ^ field->token : 0,
			       .what = thread ? "a thread-static field" : "a static field",
			       .claim = frameworks ? RS_CLAIM_FIRM : RS_CLAIM_LOOSE },
	    slot, value);
}

static void add_field(struct rs_dn *dn, uint64_t type, const struct rs_clr_declared *field)
{
	if (field->element != RS_ELEMENT_CLASS && field->element != RS_ELEMENT_VALUE_TYPE &&
	    !rs_dn_is_address(field->element))
		return;
	if (field->storage == RS_CLR_STATIC)
		add_static(dn, type, field, NULL);
	for (size_t i = 0; field->storage == RS_CLR_THREAD_STATIC && i < dn->threads.count; i++)
		if (dn->threads.at[i].captured)
			add_static(dn, type, field, &dn->threads.at[i]);
}

/* Those of a type that can be unloaded are no roots: they hang from its keeper. */
static void add_statics(struct rs_dn *dn)
{
	RS_AUTO_FREE struct rs_clr_declarations fields = { 0 };

	for (size_t i = 0; i < dn->loaded.count; i++) {
		uint64_t type = dn->loaded.at[i].address;

		if (!rs_clr_has_statics(dn->clr, type) || rs_clr_is_collectible(dn->clr, type))
			continue;
		rs_clr_list_fields(dn->clr, type, &fields);
		for (size_t k = 0; k < fields.count; k++)
			add_field(dn, type, &fields.at[k]);
	}
}

/* They never die, so no other object keeps one. */
static int add_frozen(struct rs_dn *dn, struct rs_range rest)
{
	struct rs_owner owner = { RS_TIER_LIBC, RS_SOURCE_MAPPING, .name = (char *)"frozen objects",
				  .what = "the runtime's heap of literals and types",
				  .claim = RS_CLAIM_SOLE };

	for (uint64_t object; (object = rs_blocks_next(&dn->heap->blocks, rest)) != 0;
	     rest.start = object + RS_WORD, owner.name = NULL) {
		add(dn, owner, 0, object);
		if (rs_heap_hold(dn->heap, object) < 0)
			return dn->heap->err->code;
	}
	return RS_OK;
}

static struct rs_owner owner_in_frame(struct rs_dn *dn, const struct rs_clr_root *root)
{
	const char *method = rs_dn_method_name(dn, root->method);
	/* Stacks grow downwards, and an inner frame yields to an outer one. */
	uint64_t depth = (UINT64_C(1) << RS_ADDRESS_BITS) -
			 root->frame_sp % (UINT64_C(1) << RS_ADDRESS_BITS);

	return (struct rs_owner){
		RS_TIER_LOCAL,
		RS_SOURCE_STACK,
		root->thread->tid,
		.name = (char *)rs_dn_text(dn, "%s.<local>", method),
		.function = (char *)method,
		.depth = depth + (rs_dn_is_frameworks(root->method) ? FRAMEWORK_DEPTH : 0),
		.identity = rs_map_hash(method, strlen(method)) | 1,
		.what = "a variable or an argument",
		.claim = RS_CLAIM_LOOSE
	};
}

static struct rs_owner owner_in_thread(struct rs_dn *dn, const struct rs_clr_root *root)
{
	bool is_data = root->source == RS_CLR_IN_THREAD_DATA;

	if (*root->method && root->frame_sp != 0)
		return owner_in_frame(dn, root);
	return (struct rs_owner){ RS_TIER_THREAD,
				  is_data ? RS_SOURCE_TLS : RS_SOURCE_STACK,
				  root->thread->tid,
				  .name = (char *)rs_dn_text(dn, "%s of %s",
							     is_data ? "static fields" : "frames",
							     root->thread->name),
				  .depth = 2,
				  .what = "what the runtime keeps for that thread" };
}

static struct rs_owner table(const char *name, uint64_t depth, const char *what)
{
	return (struct rs_owner){ RS_TIER_THREAD, RS_SOURCE_MAPPING, .name = (char *)name,
				  .depth = depth, .what = what };
}

static struct rs_owner owner_of(struct rs_dn *dn, const struct rs_clr_root *root)
{
	if (root->thread)
		return owner_in_thread(dn, root);
	if (root->source == RS_CLR_AWAITS_FINALIZER)
		return table(RS_DN_FINALIZER_QUEUE, 3,
			     "the list of dead objects that wait for their finalizers");
	return root->pinned ? table(RS_DN_HANDLES "(Pinned)", 1,
				    "the table of handles that pin their objects")
			    : table(RS_DN_HANDLES "(Normal)", 1, "the table of strong handles");
}

/* Those of one owner come together. */
static int compare_roots(const void *left, const void *right)
{
	const struct rs_clr_root *a = left;
	const struct rs_clr_root *b = right;
	const uint64_t keys[][2] = {
		{ (uintptr_t)a->thread, (uintptr_t)b->thread },
		{ *a->method ? a->frame_sp : 0, *b->method ? b->frame_sp : 0 },
		{ a->source, b->source },
		{ a->pinned, b->pinned },
		{ a->slot, b->slot },
	};

	for (size_t i = 0; i < RS_COUNT(keys); i++)
		if (keys[i][0] != keys[i][1])
			return rs_compare(keys[i][0], keys[i][1]);
	return rs_compare(a->value, b->value);
}

static int add_root(struct rs_dn *dn, const struct rs_clr_root *root, struct rs_owner *last)
{
	struct rs_heap *heap = dn->heap;
	uint64_t object = rs_blocks_find(&heap->blocks, root->value);
	bool exact = !root->interior && !root->conservative;

	if (exact && !rs_dn_class_of(dn, root->value))
		return rs_dn_refuse(dn, "a root refers to what is no object", root->value);
	if (!rs_dn_class_of(dn, object))
		return RS_OK;
	if (root->source == RS_CLR_DEPENDENT)
		return rs_dn_class_of(dn, root->primary)
			       ? rs_heap_tie(heap, root->primary, object)
			       : rs_dn_refuse(dn, "a handle depends on what is no object",
					      root->primary);
	struct rs_owner owner = owner_of(dn, root);
	bool goes_on =
		last->name == owner.name && last->tid == owner.tid && last->depth == owner.depth;

	*last = owner;
	owner.name = goes_on ? NULL : owner.name;
	add(dn, owner, root->slot, root->value);
	return rs_heap_hold(heap, object);
}

static void pass_on_notes(struct rs_heap *heap, const struct rs_clr_roots *roots)
{
	for (const struct rs_note *note = roots->notes.at; note < rs_array_end(&roots->notes);
	     note++)
		if (note->gap)
			rs_notes_gap(&heap->notes, note->code, note->tid, note->address, "%s",
				     note->message);
	if (roots->doubted_threads > 0)
		rs_notes_remark(&heap->notes, "conservative-scan",
				"parts of %zu of .NET's threads were scanned conservatively, so a "
				"few dead objects may count as live",
				roots->doubted_threads);
}

static int add_roots(struct rs_dn *dn)
{
	struct rs_heap *heap = dn->heap;
	RS_CLEANUP(rs_clr_roots_free) struct rs_clr_roots roots = { 0 };
	struct rs_owner last = { 0 };

	if (rs_clr_find_roots(dn->clr, &roots, heap->err) < 0 ||
	    rs_clr_finish_roots(dn->clr, &roots, heap->err) < 0)
		return heap->err->code;
	if (roots.unsettled)
		return rs_dn_refuse(dn, "the finalizer queue makes no sense", 0);
	rs_array_sort(&roots, compare_roots);
	for (size_t i = 0; i < roots.count; i++)
		if (add_root(dn, &roots.at[i], &last) < 0)
			return heap->err->code;
	/* Their links are unaligned, so they would look like lost mappings. */
	for (size_t i = 0; i < roots.handle_segments.count; i++)
		if (rs_heap_claim_metadata(heap, roots.handle_segments.at[i]) < 0)
			return heap->err->code;
	pass_on_notes(heap, &roots);
	return RS_OK;
}

int rs_dn_read_variables(struct rs_dn *dn)
{
	add_statics(dn);
	for (size_t i = 0; i < dn->regions.count; i++)
		if (dn->regions.at[i].frozen && add_frozen(dn, dn->regions.at[i].objects) < 0)
			return dn->heap->err->code;
	return add_roots(dn);
}
