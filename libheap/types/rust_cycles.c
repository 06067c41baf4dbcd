/* Safe Rust leaks by cycles of Rc or Arc, and often no live block has their type. But DWARF lists
 * all that the program ever counts, and few of those fit a given block. */
#include "libheap/types/rust.h"

enum {
	LARGEST_COUNT = 1 << 24,
	MOST_CANDIDATES = 64, /* of one size */
	MISFIT = -1
};

struct candidates {
	RS_ARRAY_OF(struct rs_layout_of_type *);
};

static const struct candidates *candidates_for(struct rs_types *types, uint64_t size)
{
	struct candidates *found = rs_map_find(&types->rust_counted, &size, sizeof size);

	if (found)
		return found;
	const struct rs_structs *all = rs_dies_structs(types);

	found = rs_map_add(&types->rust_counted, &size, sizeof size, &(struct candidates){ 0 },
			   sizeof *found);
	types->failed |= !found;
	for (size_t i = 0; found && i < all->count && found->count <= MOST_CANDIDATES; i++) {
		Dwarf_Die *die = &all->at[i].die;
		struct rs_layout_of_type *layout =
			RS_BEGINS(all->at[i].name, RS_RUST_COUNTED) &&
					rs_size_fits((uint64_t)dwarf_bytesize(die), size)
				? rs_layout_of(types, die)
				: NULL;

		if (layout)
			types->failed |= !rs_array_push(found, layout);
	}
	return found;
}

/* How many pointers to blocks the layout explains; MISFIT if the bytes cannot be such a value.
 * NOLINTNEXTLINE(misc-no-recursion): each part weighs less than its whole */
static int64_t explain(const struct rs_walk *walk, const struct rs_layout_of_type *layout,
		       uint64_t address)
{
	const struct rs_heap *heap = walk->types->heap;
	const struct rs_member *parts = layout->at;
	size_t count = layout->form == RS_FORM_STRUCT ? layout->count : 0;
	int64_t sum = 0;

	if (layout->form == RS_FORM_POINTER) {
		uint64_t word = rs_walk_word(walk, address);

		if (rs_blocks_find(&heap->blocks, word) != 0)
			return 1;
		/* An empty collection has its alignment for a pointer, and an empty Weak all ones.
		 */
		return (word <= RS_PAGE && (word & (word - 1)) == 0) || word == UINT64_MAX ||
				       rs_kind_of_word(heap, word) != '.' ||
				       rs_mirror_has(heap->mirror, word)
			       ? 0
			       : MISFIT;
	}
	if (layout->kind && count == 0 && (parts = rs_rust_variant(walk, layout, address)))
		count = 1;
	for (size_t i = 0; i < count; i++) {
		const struct rs_layout_of_type *part = parts[i].layout;
		int64_t some = part->has_pointers && part->weight < layout->weight
				       ? explain(walk, part, address + parts[i].offset)
				       : 0;

		if (some == MISFIT)
			return MISFIT;
		sum += some;
	}
	return sum;
}

const struct rs_type *rs_rust_guess_counted(const struct rs_walk *walk, struct rs_range block)
{
	struct rs_layout_of_type *best = NULL;
	int64_t most = 0;

	if (rs_walk_word(walk, block.start) - 1 >= LARGEST_COUNT ||
	    rs_walk_word(walk, block.start + RS_WORD) - 1 >= LARGEST_COUNT)
		return NULL;
	const struct candidates *candidates = candidates_for(walk->types, rs_range_size(block));

	if (!candidates || candidates->count > MOST_CANDIDATES)
		return NULL;
	for (size_t i = 0; i < candidates->count; i++) {
		int64_t explained = explain(walk, candidates->at[i], block.start);

		if (explained >= most)
			best = explained > most ? candidates->at[i] : NULL;
		most = explained > most ? explained : most;
	}
	return best ? rs_types_add(walk->types, (struct rs_type){ .name = best->name,
								  .evidence = RS_BY_STRUCTURE,
								  .layout = best })
		    : NULL;
}
