/* The radix tree from pages to extents (rtree_t). Its root is a variable, and its other nodes lie
 * in bases. */
#include <inttypes.h>

#include "libheap/allocators/jemalloc/jemalloc.h"
#include "libheap/words.h"

/* An entry of one word has flags in its low bits, and a class above the address. */
#define PACKED_CLASS_SHIFT 48
#define PACKED_RECORD ((UINT64_C(1) << PACKED_CLASS_SHIFT) - 64)
/* In the second word of a wider one: */
#define CLASS_SHIFT_5_3 5
#define SLAB_SHIFT_5_2 32

enum {
	MOST_PROBES = 64
};

/* jemalloc is built for the addresses of the machine that builds it: of 48 bits, or of 57. */
static const struct tree_shape shapes[] = { { 2, 18, RS_WORD }, { 3, 15, 2 * RS_WORD } };

/* Heights count from a leaf's, which is 0. */
static struct rs_range node_at(const struct tree_shape *shape, uint64_t start, unsigned height)
{
	return (struct rs_range){ start, start + ((height == 0 ? shape->entry_size : RS_WORD)
						  << shape->bits) };
}

static uint64_t index_in_node(const struct tree_shape *shape, uint64_t address, unsigned height)
{
	return (address / RS_PAGE >> height * shape->bits) % (UINT64_C(1) << shape->bits);
}

static bool lies_in_base(const struct jemalloc *jemalloc, struct rs_range node)
{
	const struct base *base = rs_jemalloc_base(jemalloc->bases, node.start);

	return base && node.end <= base->range.end && node.start % jemalloc->shape->entry_size == 0;
}

/* Takes a walk over a leaf to its next entry that names an extent. */
static bool next_entry(const struct jemalloc *jemalloc, struct rs_word_walk *walk,
		       struct entry *entry)
{
	bool packed = jemalloc->shape->entry_size == RS_WORD;

	do {
		if (!rs_word_walk_next(walk))
			return false;
		entry->record = packed ? walk->word & PACKED_RECORD : walk->word;
	} while (entry->record == 0 || walk->address % jemalloc->shape->entry_size != 0);
	uint64_t bits = packed ? walk->word : rs_heap_word(jemalloc->heap, walk->address + RS_WORD);

	if (packed) {
		entry->class_id = bits >> PACKED_CLASS_SHIFT;
	} else if (jemalloc->layout->release == RELEASE_5_3) {
		entry->class_id = (uint32_t)bits >> CLASS_SHIFT_5_3;
	} else {
		entry->class_id = (uint32_t)bits;
		bits >>= SLAB_SHIFT_5_2;
	}
	entry->is_slab = bits & 1;
	return true;
}

/* The address of an extent that starts at the page of its own entry, or 0 if this is no leaf. */
static uint64_t probe_leaf(const struct jemalloc *jemalloc, struct rs_range leaf)
{
	const struct tree_shape *shape = jemalloc->shape;
	struct rs_word_walk walk = rs_word_walk_over(jemalloc->heap, leaf);
	struct entry entry;

	for (unsigned i = 0; i < MOST_PROBES && next_entry(jemalloc, &walk, &entry); i++) {
		uint64_t address = rs_heap_word(jemalloc->heap, entry.record + EXTENT_ADDRESS_AT);

		/* Unlike a plain pointer, an entry has a class or a slab's flag. */
		if ((entry.class_id != 0 || entry.is_slab) &&
		    rs_jemalloc_base(jemalloc->bases, entry.record) &&
		    index_in_node(shape, address, 0) ==
			    (walk.address - leaf.start) / shape->entry_size)
			return address;
	}
	return 0;
}

/* The same for a node between the root and the leaves. */
static uint64_t probe_branch(const struct jemalloc *jemalloc, struct rs_range branch)
{
	struct rs_word_walk walk = rs_word_walk_over(jemalloc->heap, branch);

	for (unsigned probes = 0; probes < MOST_PROBES && rs_word_walk_next(&walk);) {
		struct rs_range leaf = node_at(jemalloc->shape, walk.word, 0);

		if (walk.word == 0)
			continue;
		if (!lies_in_base(jemalloc, leaf))
			break;
		uint64_t address = probe_leaf(jemalloc, leaf);

		if (address != 0 && index_in_node(jemalloc->shape, address, 1) ==
					    (walk.address - branch.start) / RS_WORD)
			return address;
		probes++;
	}
	return 0;
}

static bool find_root(struct jemalloc *jemalloc)
{
	const struct tree_shape *shape = jemalloc->shape;
	struct rs_range data = jemalloc->module->data;
	unsigned top = shape->levels - 1;

	if (node_at(shape, data.start, top).end > data.end)
		return false;
	for (struct rs_word_walk walk = rs_word_walk_over(jemalloc->heap, data);
	     rs_word_walk_next(&walk);) {
		struct rs_range child = node_at(shape, walk.word, top - 1);

		if (walk.word == 0 || !lies_in_base(jemalloc, child) ||
		    !(jemalloc->layout = rs_jemalloc_base(jemalloc->bases, walk.word)->layout))
			continue;
		uint64_t address = (top == 1 ? probe_leaf : probe_branch)(jemalloc, child);

		jemalloc->root = node_at(
			shape, walk.address - index_in_node(shape, address, top) * RS_WORD, top);
		if (address != 0 && address >> RS_ADDRESS_BITS == 0 &&
		    rs_range_holds(data, jemalloc->root.start) && jemalloc->root.end <= data.end)
			return true;
	}
	return false;
}

bool rs_jemalloc_find_tree(struct jemalloc *jemalloc)
{
	for (jemalloc->shape = shapes; jemalloc->shape < shapes + RS_COUNT(shapes);
	     jemalloc->shape++)
		if (find_root(jemalloc))
			return true;
	return false;
}

bool rs_jemalloc_begins_leaf(const struct jemalloc *jemalloc, uint64_t address, uint64_t leaf)
{
	const struct tree_shape *shape = jemalloc->shape;
	uint64_t node = jemalloc->root.start;

	if (address == 0 || leaf == 0 || address % (RS_PAGE << shape->bits) != 0 ||
	    address >> RS_ADDRESS_BITS != 0)
		return false;
	for (unsigned height = shape->levels - 1; height > 0 && node != 0; height--)
		node = rs_heap_word(jemalloc->heap,
				    node + index_in_node(shape, address, height) * RS_WORD);
	return node == leaf;
}

struct tree_walk {
	struct jemalloc *jemalloc;
	int (*visit)(struct jemalloc *, struct entry, void *);
	void *context;
	uint64_t room; /* bounds the walk, however many links name one node */
};

/* Takes a walk over a node to its next child, which is at `height`. */
static bool next_child(struct tree_walk *tree, struct rs_word_walk *walk, unsigned height,
		       struct rs_range *child)
{
	while (rs_word_walk_next(walk)) {
		if (walk->word == 0)
			continue;
		*child = node_at(tree->jemalloc->shape, walk->word, height);
		if (lies_in_base(tree->jemalloc, *child) && rs_range_size(*child) <= tree->room) {
			tree->room -= rs_range_size(*child);
			return true;
		}
		rs_heap_fault(tree->jemalloc->heap, walk->address, false,
			      "jemalloc's tree has no node at 0x%" PRIx64, walk->word);
	}
	return false;
}

/* `first` is the number of the node's first leaf, among all that there could be. */
static int walk_leaves(struct tree_walk *tree, struct rs_range node, uint64_t first)
{
	struct jemalloc *jemalloc = tree->jemalloc;
	const struct tree_shape *shape = jemalloc->shape;
	struct rs_word_walk links = rs_word_walk_over(jemalloc->heap, node);
	struct entry entry;

	for (struct rs_range leaf; next_child(tree, &links, 0, &leaf);) {
		uint64_t first_page = (first + (links.address - node.start) / RS_WORD)
				      << shape->bits;

		for (struct rs_word_walk walk = rs_word_walk_over(jemalloc->heap, leaf);
		     next_entry(jemalloc, &walk, &entry);) {
			entry.page =
				(first_page + (walk.address - leaf.start) / shape->entry_size) *
				RS_PAGE;
			if (tree->visit(jemalloc, entry, tree->context) < 0)
				return jemalloc->heap->err->code;
		}
	}
	return RS_OK;
}

int rs_jemalloc_walk_tree(struct jemalloc *jemalloc,
			  int (*visit)(struct jemalloc *, struct entry, void *), void *context)
{
	struct tree_walk tree = { jemalloc, visit, context,
				  rs_ranges_size(&jemalloc->heap->metadata) };
	struct rs_word_walk links = rs_word_walk_over(jemalloc->heap, jemalloc->root);

	if (jemalloc->shape->levels == 2)
		return walk_leaves(&tree, jemalloc->root, 0);
	for (struct rs_range branch; next_child(&tree, &links, 1, &branch);)
		if (walk_leaves(&tree, branch,
				(links.address - jemalloc->root.start) / RS_WORD
					<< jemalloc->shape->bits) < 0)
			return jemalloc->heap->err->code;
	return RS_OK;
}
