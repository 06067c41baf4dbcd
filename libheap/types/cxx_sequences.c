/* vector, string and deque. */
#include "libheap/types/cxx_kinds.h"

enum {
	STORAGE,
	MAP
};

/* A kind's `details` is the name of its first member, if that need not come first. */
static bool adopt_vector(struct rs_types *types, struct rs_layout_of_type *layout)
{
	layout->held[STORAGE] = rs_layout_storage(types, "std::vector storage",
						  rs_layout_argument(types, &layout->die, 0));
	return layout->held[STORAGE] && !RS_BEGINS(layout->name, "std::vector<bool>") &&
	       rs_cxx_anchor(layout, layout->kind->details, 3 * RS_WORD);
}

static void walk_vector(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	struct rs_layout_of_type *storage = site->layout->held[STORAGE];
	uint64_t at = address + site->layout->numbers[0];
	uint64_t start = rs_walk_word(walk, at);
	uint64_t each = storage->element->size;

	if (start != 0)
		rs_walk_storage(walk, site, storage, start,
				(rs_walk_word(walk, at + RS_WORD) - start) / each,
				(rs_walk_word(walk, at + 2 * RS_WORD) - start) / each);
}

/* clang only declares a std::string, which the library instantiates. */
static bool adopt_string(struct rs_types *types, struct rs_layout_of_type *layout)
{
	struct rs_layout_of_type *unit = rs_layout_argument(types, &layout->die, 0);

	if (!unit && RS_BEGINS(layout->name, "std::string"))
		unit = rs_layout_invent(types,
					(struct rs_layout_of_type){ .name = "char",
								    .form = RS_FORM_NUMBER,
								    .encoding = DW_ATE_signed_char,
								    .size = 1,
								    .inert = true });
	struct rs_layout_of_type *text = rs_layout_storage(types, "", unit);

	if (text)
		text->name = rs_types_text(types, "%s text", layout->name);
	layout->held[STORAGE] = text;
	layout->nontrivial = true;
	return text != NULL;
}

static void enter_text(struct rs_walk *walk, struct rs_site *site, uint64_t address,
		       uint64_t length, uint64_t room)
{
	struct rs_layout_of_type *text = site->layout->held[STORAGE];
	uint64_t each = text->element->size;

	if (length >= room || room > UINT64_MAX / each)
		return;
	struct rs_site *inside =
		rs_walk_enter(walk, site,
			      &(struct rs_target){ .address = address,
						   .size = room * each,
						   .layout = text,
						   .filling = { length, (length + 1) * each } });

	if (!inside)
		return;
	rs_walk_text(walk, text->element, address, length);
	rs_walk_unused(walk, inside, (struct rs_range){ address, address + room * each });
}

/* A pointer, a length, and either the capacity or the text. */
static void walk_gnu_string(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	uint64_t text = rs_walk_word(walk, address);
	uint64_t last = address + 2 * RS_WORD;

	if (text != last)
		enter_text(walk, site, text, rs_walk_word(walk, address + RS_WORD),
			   rs_walk_word(walk, last) + 1);
	else
		rs_walk_text(walk, site->layout->held[STORAGE]->element, text,
			     rs_min(rs_walk_word(walk, address + RS_WORD), 2 * RS_WORD));
	rs_walk_unused(walk, site, (struct rs_range){ last, last + 2 * RS_WORD });
}

/* The text itself; or, with the lowest bit set, the room, the length and a pointer. */
static void walk_llvm_string(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	uint64_t room = rs_walk_word(walk, address);
	struct rs_layout_of_type *unit = site->layout->held[STORAGE]->element;

	if (room & 1) {
		enter_text(walk, site, rs_walk_word(walk, address + 2 * RS_WORD),
			   rs_walk_word(walk, address + RS_WORD), room - 1);
		return;
	}
	rs_walk_text(walk, unit, address + unit->size, (uint8_t)room / 2);
	rs_walk_unused(walk, site, (struct rs_range){ address, address + 3 * RS_WORD });
}

static bool adopt_deque(struct rs_types *types, struct rs_layout_of_type *layout)
{
	struct rs_layout_of_type *chunk = rs_layout_storage(
		types, "std::deque storage", rs_layout_argument(types, &layout->die, 0));
	struct rs_layout_of_type *map =
		rs_layout_storage(types, "", rs_layout_pointer_to(types, NULL));

	if (!chunk || !map)
		return false;
	map->name = rs_types_text(types, "std::deque map<%s>", chunk->entry_name);
	map->entry_name = chunk->entry_name;
	map->role = RS_ROLE_INDEX;
	layout->held[STORAGE] = chunk;
	layout->held[MAP] = map;
	return true;
}

struct deque {
	struct rs_range map;
	struct rs_range chunks; /* the part of that which is in use */
	uint64_t chunk_length;
	uint64_t first; /* counted from the start of the first chunk */
	uint64_t count;
};

static void walk_deque(struct rs_walk *walk, struct rs_site *site, struct deque deque)
{
	struct rs_layout_of_type *chunk = site->layout->held[STORAGE];
	uint64_t each = chunk->element->size;

	if (deque.chunks.start < deque.map.start || deque.chunks.end > deque.map.end ||
	    deque.chunks.start > deque.chunks.end)
		return;
	struct rs_site *map = rs_walk_enter(
		walk, site,
		&(struct rs_target){ .address = deque.map.start,
				     .size = rs_range_size(deque.map),
				     .layout = site->layout->held[MAP],
				     .filling = { deque.count, rs_range_size(deque.chunks) } });

	if (!map)
		return;
	rs_walk_unused(walk, map, (struct rs_range){ deque.map.start, deque.chunks.start });
	rs_walk_unused(walk, map, (struct rs_range){ deque.chunks.end, deque.map.end });
	for (uint64_t slot = deque.chunks.start; slot < deque.chunks.end; slot += RS_WORD) {
		uint64_t start = rs_walk_word(walk, slot);
		uint64_t skipped = rs_min(deque.first, deque.chunk_length);
		uint64_t count = rs_min(deque.count, deque.chunk_length - skipped);
		struct rs_target target = { .address = start,
					    .size = deque.chunk_length * each,
					    .layout = chunk,
					    .filling = { count, count * each } };
		struct rs_site *inside = rs_walk_enter(walk, site, &target);
		uint64_t at = start + skipped * each;

		deque.first -= skipped;
		deque.count -= count;
		if (!inside)
			continue;
		rs_walk_unused(walk, inside, (struct rs_range){ start, at });
		rs_walk_values(walk, inside, "[]", chunk->element, at, count);
		rs_walk_unused(walk, inside,
			       (struct rs_range){ at + count * each, start + target.size });
	}
}

static void walk_gnu_deque(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	enum {
		CHUNK_BYTES = 512
	};
	struct {
		uint64_t map, map_length;
		struct {
			uint64_t at, first, last, slot;
		} begin, end;
	} gnu;
	uint64_t each = site->layout->held[STORAGE]->element->size;
	uint64_t length = rs_max(CHUNK_BYTES / each, 1);

	rs_walk_read(walk, address, &gnu, sizeof gnu);
	uint64_t first = (gnu.begin.at - gnu.begin.first) / each;

	walk_deque(walk, site,
		   (struct deque){ .map = { gnu.map, gnu.map + gnu.map_length * RS_WORD },
				   .chunks = { gnu.begin.slot, gnu.end.slot + RS_WORD },
				   .chunk_length = length,
				   .first = first,
				   .count = (gnu.end.slot - gnu.begin.slot) / RS_WORD * length +
					    (gnu.end.at - gnu.end.first) / each - first });
}

static void walk_llvm_deque(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	enum {
		CHUNK_BYTES = 4096,
		SHORTEST_CHUNK = 16
	};
	struct {
		uint64_t map, begin, end, map_end, first, count;
	} llvm;
	uint64_t each = site->layout->held[STORAGE]->element->size;

	rs_walk_read(walk, address, &llvm, sizeof llvm);
	walk_deque(walk, site,
		   (struct deque){ .map = { llvm.map, llvm.map_end },
				   .chunks = { llvm.begin, llvm.end },
				   .chunk_length = rs_max(CHUNK_BYTES / each, SHORTEST_CHUNK),
				   .first = llvm.first,
				   .count = llvm.count });
}

const struct rs_kind rs_cxx_sequences[] = {
	{ "std::vector<", adopt_vector, walk_vector, "_M_start", 0 },
	{ "std::__1::vector<", adopt_vector, walk_vector, NULL, 0 },
	{ "std::__cxx11::basic_string<", adopt_string, walk_gnu_string, NULL, 4 * RS_WORD },
	{ "std::__1::basic_string<", adopt_string, walk_llvm_string, NULL, 3 * RS_WORD },
	{ "std::deque<", adopt_deque, walk_gnu_deque, NULL, 10 * RS_WORD },
	{ "std::__1::deque<", adopt_deque, walk_llvm_deque, NULL, 6 * RS_WORD },
	{ 0 },
};
