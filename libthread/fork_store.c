#include "libthread/fork_store.h"

#include "arch/arch.h"
#include "base/tile_map.h"
#include "libthread/pages.h"

struct fork_store {
	struct rs_store base;
	int memory;
};

/* This runs in the analyser. A pin, as by process_vm_readv, would end the sharing of the page. */
static bool read_child(struct rs_store *self, uint64_t address, void *into, size_t length)
{
	const struct rs_space child = { .memory = ((struct fork_store *)self)->memory };

	return rs_space_touch(&child, address, into, length) == length;
}

static void free_store(struct rs_store *self)
{
	free(self);
}

bool rs_fork_store_attach(const struct rs_space *child, const struct rs_memory *stored,
			  struct rs_image *image)
{
	struct fork_store *store = malloc(sizeof *store);

	if (!store)
		return false;
	*store = (struct fork_store){ { .read = read_child,
					.grain = RS_PAGE,
					.loss = "the snapshot's child has ended; capture again",
					.free = free_store },
				      child->memory };
	image->store = &store->base;
	return rs_image_stream(image, stored, image->store);
}

/* A page that is still a file's changes with it, and a kernel may refuse a protected one. */
static int list_frozen(const struct rs_space *child, const struct rs_mappings *mappings,
		       struct rs_ranges *frozen, struct rs_error *err)
{
	for (const struct rs_mapping *mapping = mappings->at; mapping < rs_array_end(mappings);
	     mapping++) {
		if (!(mapping->access & RS_READ))
			continue;
		if (!rs_mapping_is_anonymous(mapping)) {
			if (rs_pages_existing(child, mapping->range, RS_PAGES_WRITTEN, frozen,
					      err) < 0)
				return err->code;
		} else if (!rs_ranges_add(frozen, mapping->range)) {
			return rs_fail_memory(err);
		}
	}
	rs_ranges_normalise(frozen);
	return RS_OK;
}

/* Only the tracer can tell a guard from a loss (.assume.lost-is-empty). */
static bool add_unguarded(const struct rs_space *child, struct rs_range range,
			  struct rs_ranges *ranges)
{
	for (uint64_t at = range.start; at < range.end; at = rs_tile_end(at)) {
		struct rs_range piece = { at, rs_min(range.end, rs_tile_end(at)) };

		if (!rs_pages_hold_guard(child, piece) && !rs_ranges_add(ranges, piece))
			return false;
	}
	return true;
}

int rs_fork_store_divide(const struct rs_space *child, const struct rs_mappings *mappings,
			 const struct rs_memory *outline, struct rs_memory *stored,
			 struct rs_memory *copied, struct rs_error *err)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges frozen = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges left = { 0 };
	bool guards = rs_pages_may_list_guards(child);
	bool done = true;

	if (list_frozen(child, mappings, &frozen, err) < 0)
		return err->code;
	for (size_t i = 0; i < frozen.count; i++)
		for (struct rs_extent run; done && rs_memory_next(outline, &frozen.at[i], &run);)
			done = run.content != RS_PRESENT ||
			       (guards ? add_unguarded(child, run.range, &left)
				       : rs_ranges_add(&left, run.range));
	for (size_t i = 0; done && i < left.count; i++)
		done = rs_memory_add(stored, (struct rs_extent){ left.at[i], RS_PRESENT, NULL });
	return done && rs_memory_add_outside(copied, outline, &left) ? RS_OK : rs_fail_memory(err);
}
