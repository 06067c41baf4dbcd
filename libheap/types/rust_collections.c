/* The collections of Rust's standard library. Their members move from release to release, so all is
 * found by name. An element may contain its own collection, and so is laid out only on first use.
 */
#include "libheap/types/rust.h"

enum {
	GROUP_WIDTH = 16, /* hashbrown repeats so many control bytes after the last */
	NOT_FULL = 0x80,  /* in a control byte */
	TALLEST_TREE = 32,
	MOST_SLOTS = 64
};

/* Puts the offsets of these members, which NULL ends, into the layout's numbers. */
static bool find_members(struct rs_layout_of_type *layout, const char *const *names)
{
	for (size_t i = 0; names[i]; i++) {
		layout->numbers[i] = 0;
		if (!rs_layout_find(layout, names[i], &layout->numbers[i]))
			return false;
	}
	return layout->language == DW_LANG_Rust;
}

static bool adopt_by_members(struct rs_types *types, struct rs_layout_of_type *layout)
{
	(void)types;
	return find_members(layout, layout->kind->details);
}

static uint64_t member(const struct rs_walk *walk, const struct rs_site *site, uint64_t address,
		       size_t index)
{
	return rs_walk_word(walk, address + site->layout->numbers[index]);
}

/* ---- Vec, and what is built on its buffer ---- */

enum {
	POINTER,
	CAPACITY,
	LENGTH, /* or, in a deque that has a `tail`, where its entries end */
	FIRST
};

static const char *const vec_members[] = { "ptr", "cap", "len", NULL };
static const char *const deque_members[] = { "ptr", "cap", "len", "head", NULL };
static const char *const ring_members[] = { "ptr", "cap", "head", "tail", NULL };

/* A String has no argument, and holds bytes. */
static struct rs_layout_of_type *buffer_of(struct rs_types *types, struct rs_layout_of_type *layout)
{
	if (layout->held[1])
		return layout->held[0];
	struct rs_layout_of_type *element =
		strchr(layout->qualified, '<')
			? rs_layout_argument(types, &layout->die, 0)
			: rs_layout_invent(
				  types, (struct rs_layout_of_type){
						 .name = "u8", .form = RS_FORM_NUMBER, .size = 1 });

	layout->held[1] = layout;
	layout->held[0] = rs_layout_storage(types, "", element);
	if (layout->held[0])
		layout->held[0]->name = layout->name;
	return layout->held[0];
}

static void walk_vec(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	rs_walk_storage(walk, site, buffer_of(walk->types, site->layout),
			member(walk, site, address, POINTER), member(walk, site, address, LENGTH),
			member(walk, site, address, CAPACITY));
}

static void walk_deque(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	struct rs_layout_of_type *buffer = buffer_of(walk->types, site->layout);
	uint64_t start = member(walk, site, address, POINTER);
	uint64_t capacity = member(walk, site, address, CAPACITY);
	uint64_t length = member(walk, site, address, LENGTH);
	uint64_t first = member(walk, site, address, FIRST);
	uint64_t each = buffer ? buffer->element->size : 0;

	if (site->layout->kind->details == ring_members)
		length = (length - first) & (capacity - 1);
	if (each == 0 || capacity > UINT64_MAX / each || first >= capacity || length > capacity)
		return;
	struct rs_target target = { .address = start,
				    .size = capacity * each,
				    .layout = buffer,
				    .filling = { length, length * each } };
	struct rs_site *inside = rs_walk_enter(walk, site, &target);
	uint64_t wrapped = length - rs_min(length, capacity - first);
	uint64_t end = first + length - wrapped;

	if (!inside)
		return;
	rs_walk_values(walk, inside, "[]", buffer->element, start + first * each, end - first);
	rs_walk_values(walk, inside, "[]", buffer->element, start, wrapped);
	rs_walk_unused(walk, inside,
		       (struct rs_range){ start + wrapped * each, start + first * each });
	rs_walk_unused(walk, inside, (struct rs_range){ start + end * each, start + target.size });
}

/* ---- Maps and sets ---- */

/* A set is a map whose values are nothing. */
static struct rs_layout_of_type *make_map(struct rs_types *types, const char *family,
					  const struct rs_layout_of_type *key,
					  const struct rs_layout_of_type *value, const char *part)
{
	bool set = value->size == 0;
	struct rs_layout_of_type model = {
		.name = rs_types_text(types, "%s%s<%s%s%s>%s", family, set ? "Set" : "Map",
				      key->name, set ? "" : ", ", set ? "" : value->name, part),
		.language = DW_LANG_Rust,
		.role = RS_ROLE_STORAGE,
		.entry_name = set ? key->name : value->name
	};

	return rs_layout_invent(types, model);
}

/* A value needs no name, nor does a set's key. */
static struct rs_layout_of_type *make_entry(struct rs_types *types, uint64_t size,
					    struct rs_member key, struct rs_member value, bool set)
{
	struct rs_layout_of_type *entry =
		rs_layout_invent(types, (struct rs_layout_of_type){ .name = "entry",
								    .language = DW_LANG_Rust,
								    .form = RS_FORM_STRUCT,
								    .size = size,
								    .inert = true });

	key.name = set ? "" : "key";
	value.name = "";
	if (entry)
		rs_layout_add(types, entry, key);
	if (entry && value.layout)
		rs_layout_add(types, entry, value);
	return entry;
}

enum {
	CONTROL,
	BUCKET_MASK,
	ITEMS
};

static const char *const table_members[] = { "ctrl", "bucket_mask", "items", NULL };

/* `held[1]` is a bucket. */
static void lay_out_table(struct rs_types *types, struct rs_layout_of_type *layout)
{
	struct rs_layout_of_type *bucket = rs_layout_argument(types, &layout->die, 0);
	struct rs_member key = { 0 };
	struct rs_member value = { 0 };

	layout->held[1] = layout;
	if (!bucket)
		return;
	key.layout = rs_layout_find(bucket, "0", &key.offset);
	value.layout = rs_layout_find(bucket, "1", &value.offset);
	if (bucket->name[0] != '(' || bucket->count != 2 || !key.layout || !value.layout) {
		layout->held[0] = rs_layout_storage(types, "HashTable", bucket);
	} else if ((bucket =
			    make_entry(types, bucket->size, key, value, value.layout->size == 0)) &&
		   (layout->held[0] = make_map(types, "Hash", key.layout, value.layout, ""))) {
		rs_rust_add_content(types, layout->held[0], 0, rs_rust_array(types, bucket, 0));
	}
	layout->held[1] = bucket ? bucket : layout;
}

/* The pointer is to the control bytes, and the buckets lie before them, the first one last. */
static void walk_table(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	struct rs_layout_of_type *layout = site->layout;
	uint64_t control = member(walk, site, address, CONTROL);
	uint64_t buckets = member(walk, site, address, BUCKET_MASK) + 1;
	uint64_t items = member(walk, site, address, ITEMS);
	uint64_t start = rs_blocks_find(&walk->types->heap->blocks, control);

	if (!layout->held[1])
		lay_out_table(walk->types, layout);
	struct rs_layout_of_type *bucket = layout->held[1];
	uint64_t each = bucket->size;

	if (start == 0 || each == 0 || (buckets & (buckets - 1)) != 0 || items >= buckets ||
	    buckets > (control - start) / each)
		return;
	struct rs_target target = { .address = control,
				    .interior = true,
				    .size = buckets + GROUP_WIDTH,
				    .layout = layout->held[0],
				    .filling = { items, items * (each + 1) } };
	struct rs_site *inside = rs_walk_enter(walk, site, &target);

	for (uint64_t first = 0, end; inside && first < buckets; first = end) {
		uint64_t vacant = rs_walk_number(walk, control + first, 1) & NOT_FULL;

		for (end = first + 1; end < buckets && (rs_walk_number(walk, control + end, 1) &
							NOT_FULL) == vacant;)
			end++;
		struct rs_range run = { control - end * each, control - first * each };

		if (vacant)
			rs_walk_unused(walk, inside, run);
		else
			rs_walk_values(walk, inside, "[]", bucket, run.start, end - first);
	}
}

/* Of the reference to a tree's root; then of its nodes, whose layout is `held[0]`. */
enum {
	ROOT,
	HEIGHT
};

enum {
	KEYS,
	VALUES,
	USED,
	ROOM
};

static const char *const root_members[] = { "node", "height", NULL };

static void lay_out_tree(struct rs_types *types, struct rs_layout_of_type *layout)
{
	struct rs_layout_of_type *key = rs_layout_argument(types, &layout->die, 1);
	struct rs_layout_of_type *value = rs_layout_argument(types, &layout->die, 2);
	uint64_t offset = 0;
	struct rs_layout_of_type *pointer = rs_layout_find(layout, "pointer", &offset);
	struct rs_layout_of_type *leaf = pointer ? rs_layout_pointee(types, pointer) : NULL;
	struct rs_layout_of_type *node =
		key && value && leaf ? make_map(types, "BTree", key, value, " node") : NULL;

	layout->held[1] = layout;
	if (!node)
		return;
	const struct rs_layout_of_type *keys = rs_layout_find(leaf, "keys", &node->numbers[KEYS]);
	const struct rs_layout_of_type *values =
		rs_layout_find(leaf, "vals", &node->numbers[VALUES]);

	if (!keys || key->size == 0 || !rs_layout_find(leaf, "len", &node->numbers[USED]) ||
	    (value->size > 0 && (!values || values->size / value->size != keys->size / key->size)))
		return;
	node->size = leaf->size;
	node->numbers[ROOM] = keys->size / key->size;
	node->held[KEYS] = make_entry(types, key->size, (struct rs_member){ .layout = key },
				      (struct rs_member){ 0 }, value->size == 0);
	node->held[VALUES] = value;
	if (!node->held[KEYS])
		return;
	for (int part = KEYS; part <= VALUES; part++)
		rs_rust_add_content(types, node, node->numbers[part],
				    rs_rust_array(types, node->held[part], node->numbers[ROOM]));
	layout->held[0] = node;
}

/* An inner node is a leaf, and then a pointer to each child.
 * NOLINTNEXTLINE(misc-no-recursion): to TALLEST_TREE */
static void walk_node(struct rs_walk *walk, struct rs_site *site, uint64_t start, uint64_t height)
{
	struct rs_layout_of_type *node = site->layout->held[0];
	uint64_t used = rs_walk_number(walk, start + node->numbers[USED], sizeof(uint16_t));
	uint64_t room = node->numbers[ROOM];
	uint64_t size = node->size + (height > 0 ? (room + 1) * RS_WORD : 0);
	uint64_t children = start + node->size;
	/* A program cannot shrink a node, so all of it counts as used. */
	struct rs_target target = {
		.address = start, .size = size, .layout = node, .filling = { used, size }
	};
	struct rs_site *inside = used <= room ? rs_walk_enter(walk, site, &target) : NULL;

	if (!inside)
		return;
	for (int part = KEYS; part <= VALUES; part++) {
		uint64_t at = start + node->numbers[part];
		uint64_t each = node->held[part]->size;

		rs_walk_values(walk, inside, "[]", node->held[part], at, used);
		rs_walk_unused(walk, inside,
			       (struct rs_range){ at + used * each, at + room * each });
	}
	for (uint64_t i = 0; height > 0 && i <= used; i++)
		walk_node(walk, site, rs_walk_word(walk, children + i * RS_WORD), height - 1);
	rs_walk_unused(walk, inside,
		       (struct rs_range){ children + (used + 1) * RS_WORD, start + size });
}

static void walk_tree(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	uint64_t height = member(walk, site, address, HEIGHT);

	if (!site->layout->held[1])
		lay_out_tree(walk->types, site->layout);
	if (site->layout->held[0] && height <= TALLEST_TREE)
		walk_node(walk, site, member(walk, site, address, ROOT), height);
}

/* ---- An unbounded channel: from each of its ends, a chain of blocks of slots ---- */

static const char *const position_members[] = { "block", NULL };

/* `held[0]` is for the blocks. Its numbers are the offsets of the next one's pointer and of the
 * slots. */
static void lay_out_channel(struct rs_types *types, struct rs_layout_of_type *layout)
{
	uint64_t offset = 0;
	struct rs_layout_of_type *pointer = rs_layout_find(layout, "block", &offset);
	const struct rs_layout_of_type *message = rs_layout_argument(types, &layout->die, 0);

	layout->held[1] = layout;
	while (pointer->count == 1 && pointer->at->layout->weight < pointer->weight)
		pointer = pointer->at->layout;
	const struct rs_layout_of_type *described = rs_layout_pointee(types, pointer);
	struct rs_layout_of_type block = { .language = DW_LANG_Rust, .role = RS_ROLE_STORAGE };

	block.held[0] = rs_layout_find(described, "slots", &block.numbers[1]);
	if (!message || !block.held[0] || block.held[0]->form != RS_FORM_ARRAY ||
	    !block.held[0]->element->kind || !rs_layout_find(described, "next", &block.numbers[0]))
		return;
	block.name = rs_types_text(types, "channel<%s> block", message->name);
	block.entry_name = message->name;
	block.size = described->size;
	layout->held[0] = rs_layout_invent(types, block);
	if (layout->held[0])
		rs_rust_add_content(types, layout->held[0], block.numbers[1], block.held[0]);
}

static void walk_channel(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	if (!site->layout->held[1])
		lay_out_channel(walk->types, site->layout);
	struct rs_layout_of_type *block = site->layout->held[0];

	for (uint64_t at = member(walk, site, address, POINTER); block;
	     at = rs_walk_word(walk, at + block->numbers[0])) {
		const struct rs_layout_of_type *slots = block->held[0];
		uint64_t first = at + block->numbers[1];
		struct rs_target target = { .address = at,
					    .size = block->size,
					    .layout = block,
					    .filling.used_bytes = block->size };

		for (uint64_t i = 0; i < rs_min(slots->length, MOST_SLOTS); i++)
			target.filling.entries += rs_rust_is_full(walk, slots->element,
								  first + i * slots->element->size);
		struct rs_site *inside = rs_walk_enter(walk, site, &target);

		if (!inside)
			return;
		rs_walk_values(walk, inside, "[]", slots->element, first, slots->length);
	}
}

/* ---- LinkedList. Its pointers lead to its nodes without help. ---- */

static bool name_list_node(struct rs_types *types, struct rs_layout_of_type *layout)
{
	for (size_t i = 0; i < layout->count; i++)
		if (strcmp(layout->at[i].name, "element") == 0) {
			layout->entry_name = layout->at[i].layout->name;
			layout->name =
				rs_types_text(types, "LinkedList<%s> node", layout->entry_name);
			layout->role = RS_ROLE_NODE;
		}
	return false;
}

const struct rs_kind rs_rust_collection_kinds[] = {
	{ "alloc::vec::Vec<", adopt_by_members, walk_vec, vec_members, 0 },
	{ "alloc::string::String", adopt_by_members, walk_vec, vec_members, 0 },
	{ "std::path::PathBuf", adopt_by_members, walk_vec, vec_members, 0 },
	{ "std::ffi::os_str::OsString", adopt_by_members, walk_vec, vec_members, 0 },
	{ "alloc::collections::binary_heap::BinaryHeap<", adopt_by_members, walk_vec, vec_members,
	  0 },
	{ "alloc::collections::vec_deque::VecDeque<", adopt_by_members, walk_deque, deque_members,
	  0 },
	{ "alloc::collections::vec_deque::VecDeque<", adopt_by_members, walk_deque, ring_members,
	  0 },
	{ "hashbrown::raw::RawTable<", adopt_by_members, walk_table, table_members, 0 },
	{ "hashbrown::raw::inner::RawTable<", adopt_by_members, walk_table, table_members, 0 },
	{ "alloc::collections::btree::node::NodeRef<alloc::collections::btree::node::marker::"
	  "Owned,",
	  adopt_by_members, walk_tree, root_members, 0 },
	{ "std::sync::mpmc::list::Position<", adopt_by_members, walk_channel, position_members, 0 },
	{ "alloc::collections::linked_list::Node<", name_list_node, NULL, NULL, 0 },
	{ 0 }
};
