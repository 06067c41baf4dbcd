/* Lists, trees and hash tables. Their nodes are linked by a base class, and DWARF need not describe
 * the rest, so each node's layout is made up from the container's arguments. */
#include "libheap/types/cxx_kinds.h"

enum {
	NODE,
	ENTRY,
	BUCKETS
};

enum {
	TALLEST_TREE = 128 /* twice the bits of an address */
};

struct linking {
	const char *anchor; /* the member from which `head` counts, or NULL */
	uint64_t head;      /* the pointer to the first node, or to the root */
	uint64_t end_of_links;
	struct {
		uint64_t offset;
		const char *name;
	} links[2];
	struct rs_range colour; /* with its padding, which keeps most of an old word */
};

static struct rs_layout_of_type *pair_of(struct rs_types *types, struct rs_layout_of_type *first,
					 struct rs_layout_of_type *second)
{
	if (!first || !second)
		return NULL;
	uint64_t offset = rs_align_up(first->size, second->align);
	struct rs_layout_of_type *pair = rs_layout_invent(
		types, (struct rs_layout_of_type){
			       .name = rs_types_text(types, "%s, %s", first->name, second->name),
			       .form = RS_FORM_STRUCT,
			       .size = rs_align_up(offset + second->size,
						   rs_max(first->align, second->align)),
			       .inert = true,
			       .entry_name = second->name });

	if (pair) {
		rs_layout_add(types, pair, (struct rs_member){ .name = "first", .layout = first });
		rs_layout_add(
			types, pair,
			(struct rs_member){ .offset = offset, .name = "second", .layout = second });
	}
	return pair;
}

static bool adopt_nodes(struct rs_types *types, struct rs_layout_of_type *layout)
{
	const struct linking *linking = layout->kind->details;
	int length = (int)strcspn(layout->name, "<");
	bool map = length > 3 && RS_BEGINS(layout->name + length - 3, "map");
	struct rs_layout_of_type *entry = rs_layout_argument(types, &layout->die, 0);

	if (map)
		entry = pair_of(types, entry, rs_layout_argument(types, &layout->die, 1));
	if (!entry || !rs_cxx_anchor(layout, linking->anchor, linking->head + RS_WORD))
		return false;
	uint64_t offset = rs_align_up(linking->end_of_links, entry->align);
	struct rs_layout_of_type *node = rs_layout_invent(
		types,
		(struct rs_layout_of_type){ .name = rs_types_text(types, "%.*s node<%s>", length,
								  layout->name, entry->name),
					    .form = RS_FORM_STRUCT,
					    .size = offset + entry->size,
					    .partial = true,
					    .role = RS_ROLE_NODE,
					    .entry_name = map ? entry->entry_name : entry->name,
					    .numbers = { offset } });

	if (!node)
		return false;
	for (size_t i = 0; i < RS_COUNT(linking->links) && linking->links[i].name; i++)
		rs_layout_add(types, node,
			      (struct rs_member){ .offset = linking->links[i].offset,
						  .name = linking->links[i].name,
						  .layout = rs_layout_pointer_to(types, node) });
	rs_layout_add(types, node,
		      (struct rs_member){
			      .offset = offset, .name = map ? "" : "value", .layout = entry });
	layout->held[NODE] = node;
	layout->held[ENTRY] = entry;
	return true;
}

static bool visit_node(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	struct rs_range colour = ((const struct linking *)site->layout->kind->details)->colour;
	struct rs_layout_of_type *node = site->layout->held[NODE];
	struct rs_site *inside = rs_walk_enter(
		walk, site,
		&(struct rs_target){ .address = address, .size = node->size, .layout = node });

	if (!inside)
		return false;
	rs_walk_unused(walk, inside,
		       (struct rs_range){ address + colour.start, address + colour.end });
	rs_walk_values(walk, inside, "[]", site->layout->held[ENTRY], address + node->numbers[0],
		       1);
	return true;
}

/* A ring ends at the container itself, which may be at a block's start. */
static void walk_list(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	const struct linking *linking = site->layout->kind->details;
	uint64_t anchor = address + site->layout->numbers[0];

	for (uint64_t node = rs_walk_word(walk, anchor + linking->head);
	     node != anchor && visit_node(walk, site, node);)
		node = rs_walk_word(walk, node + linking->links[0].offset);
}

static void walk_tree(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	const struct linking *linking = site->layout->kind->details;
	const struct rs_mirror *mirror = walk->types->heap->mirror;
	uint64_t waiting[TALLEST_TREE];
	size_t count = 1;

	/* Before the root, libstdc++ has a comparator that is mostly empty, and a colour. */
	if (site->layout->numbers[0] == RS_WORD)
		rs_walk_unused(walk, site, (struct rs_range){ address, address + 2 * RS_WORD });

	waiting[0] = rs_walk_word(walk, address + site->layout->numbers[0] + linking->head);
	while (count > 0) {
		uint64_t node = waiting[--count];
		size_t before = count;

		for (size_t i = 0; i < RS_COUNT(linking->links) && count < TALLEST_TREE; i++) {
			waiting[count] = rs_walk_word(walk, node + linking->links[i].offset);
			rs_prefetch(rs_mirror_at(mirror, waiting[count]));
			count += waiting[count] != 0;
		}
		if (!visit_node(walk, site, node))
			count = before;
	}
}

/* In both libraries: the buckets, their number, the first node and the number of nodes. */
static bool adopt_table(struct rs_types *types, struct rs_layout_of_type *layout)
{
	struct rs_layout_of_type *buckets =
		rs_layout_storage(types, "", rs_layout_pointer_to(types, NULL));

	if (!buckets || !adopt_nodes(types, layout))
		return false;
	buckets->name = rs_types_text(types, "%.*s buckets<%s>", (int)strcspn(layout->name, "<"),
				      layout->name, layout->held[ENTRY]->name);
	buckets->role = RS_ROLE_INDEX;
	buckets->entry_name = layout->held[NODE]->entry_name;
	layout->held[BUCKETS] = buckets;
	return true;
}

static void walk_table(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	struct {
		uint64_t buckets, bucket_count, first, count;
	} table;

	rs_walk_read(walk, address + site->layout->numbers[0], &table, sizeof table);
	rs_walk_enter(walk, site,
		      &(struct rs_target){
			      .address = table.buckets,
			      .size = table.bucket_count * RS_WORD,
			      .layout = site->layout->held[BUCKETS],
			      .filling = { table.count,
					   rs_min(table.count, table.bucket_count) * RS_WORD } });
	walk_list(walk, site, address);
}

static const struct linking gnu_list = {
	"_M_node", 0, 16, { { 0, "next" }, { 8, "prev" } }, { 0 }
};
static const struct linking gnu_chain = { "_M_head", 0, 8, { { 0, "next" } }, { 0 } };
static const struct linking gnu_tree = {
	"_M_header", 8, 32, { { 16, "left" }, { 24, "right" } }, { 0, 8 }
};
static const struct linking gnu_table = { "_M_buckets", 16, 8, { { 0, "next" } }, { 0 } };
static const struct linking llvm_list = { NULL, 8, 16, { { 8, "next" }, { 0, "prev" } }, { 0 } };
static const struct linking llvm_chain = { NULL, 0, 8, { { 0, "next" } }, { 0 } };
static const struct linking llvm_tree = {
	NULL, 8, 25, { { 0, "left" }, { 8, "right" } }, { 24, 32 }
};
static const struct linking llvm_table = { NULL, 16, 16, { { 0, "next" } }, { 0 } };

const struct rs_kind rs_cxx_linked[] = {
	{ "std::__cxx11::list<", adopt_nodes, walk_list, &gnu_list, 0 },
	{ "std::list<", adopt_nodes, walk_list, &gnu_list, 0 },
	{ "std::forward_list<", adopt_nodes, walk_list, &gnu_chain, 0 },
	{ "std::map<", adopt_nodes, walk_tree, &gnu_tree, 0 },
	{ "std::multimap<", adopt_nodes, walk_tree, &gnu_tree, 0 },
	{ "std::set<", adopt_nodes, walk_tree, &gnu_tree, 0 },
	{ "std::multiset<", adopt_nodes, walk_tree, &gnu_tree, 0 },
	{ "std::unordered_map<", adopt_table, walk_table, &gnu_table, 0 },
	{ "std::unordered_multimap<", adopt_table, walk_table, &gnu_table, 0 },
	{ "std::unordered_set<", adopt_table, walk_table, &gnu_table, 0 },
	{ "std::unordered_multiset<", adopt_table, walk_table, &gnu_table, 0 },
	{ "std::__1::list<", adopt_nodes, walk_list, &llvm_list, 0 },
	{ "std::__1::forward_list<", adopt_nodes, walk_list, &llvm_chain, 0 },
	{ "std::__1::map<", adopt_nodes, walk_tree, &llvm_tree, 0 },
	{ "std::__1::multimap<", adopt_nodes, walk_tree, &llvm_tree, 0 },
	{ "std::__1::set<", adopt_nodes, walk_tree, &llvm_tree, 0 },
	{ "std::__1::multiset<", adopt_nodes, walk_tree, &llvm_tree, 0 },
	{ "std::__1::unordered_map<", adopt_table, walk_table, &llvm_table, 0 },
	{ "std::__1::unordered_multimap<", adopt_table, walk_table, &llvm_table, 0 },
	{ "std::__1::unordered_set<", adopt_table, walk_table, &llvm_table, 0 },
	{ "std::__1::unordered_multiset<", adopt_table, walk_table, &llvm_table, 0 },
	{ 0 },
};
