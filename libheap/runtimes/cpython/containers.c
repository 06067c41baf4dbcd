#include "libheap/runtimes/cpython/containers.h"

#include "libheap/runtimes/cpython/dict.h"
#include "libheap/runtimes/cpython/scalars.h"

/* No header has these. They are in words, from the end of the base's structure or from the start of
 * a node. */
enum {
	ORDERED_FIRST = 0,
	NODE_KEY = 0,
	NODE_NEXT = 2,
	NODE_PREVIOUS = 3,

	DEQUE_LEFT_BLOCK = 1,
	DEQUE_LEFT_INDEX = 3,
	DEQUE_SPARE_COUNT = 7, /* since 3.11 */
	DEQUE_SPARES = 8,
	MOST_SPARES = 16,
	BLOCK_ITEMS = 64, /* between a link to the left and one to the right */
};

static uint64_t member(const struct rs_py_visit *visit, uint64_t offset)
{
	return rs_py_word(visit->py, visit->object->address + offset);
}

/* Those of `count` items that lie before `end`. The first has the index `first_index`. */
static void give_items(struct rs_py_visit *visit, uint64_t items, uint64_t count, uint64_t end,
		       uint64_t first_index)
{
	count = rs_min(count, rs_range_size((struct rs_range){ items, end }) / RS_WORD);
	for (uint64_t i = 0; i < count && !visit->ended && items % RS_WORD == 0; i++)
		rs_py_give_slot(visit, items + i * RS_WORD, RS_PY_STRONG, RS_PY_INDEX,
				first_index + i, NULL);
}

void rs_py_visit_str(struct rs_py_visit *visit)
{
	const struct rs_py_layout *layout = &visit->py->layout;
	uint64_t address = visit->object->address;
	struct rs_py_str str = { 0 };

	rs_py_str(visit->py, address, &str);
	if (!str.compact)
		rs_py_give_buffer(visit, address + layout->str_compact_size, "text");
	/* Either copy may be the text itself. */
	if (!(str.compact && str.ascii) && member(visit, layout->str_utf8) != str.data)
		rs_py_give_buffer(visit, address + layout->str_utf8, "UTF-8 copy");
	if (layout->str_wstr != RS_PY_ABSENT && member(visit, layout->str_wstr) != 0 &&
	    member(visit, layout->str_wstr) != str.data)
		rs_py_give_buffer(visit, address + layout->str_wstr, "wchar_t copy");
}

void rs_py_visit_tuple(struct rs_py_visit *visit)
{
	const struct rs_py_object *tuple = visit->object;

	give_items(visit, tuple->address + visit->py->layout.tuple_items,
		   rs_max(member(visit, visit->py->layout.ob_size), tuple->type->least_items),
		   tuple->block.end, 0);
}

void rs_py_visit_list(struct rs_py_visit *visit)
{
	const struct rs_py_layout *layout = &visit->py->layout;
	uint64_t end =
		rs_py_give_buffer(visit, visit->object->address + layout->list_items, "items").end;

	give_items(visit, member(visit, layout->list_items), member(visit, layout->ob_size), end,
		   0);
}

/* The keys at `slot`, with the values that are beside them. */
static void give_table(struct rs_py_visit *visit, uint64_t slot, enum rs_py_hold hold,
		       enum rs_py_naming key_naming)
{
	const struct rs_py *py = visit->py;
	uint64_t end = rs_py_give_buffer(visit, slot, "keys").end;

	if (end == 0)
		return;
	const struct rs_py_keys keys = rs_py_keys_at(py, rs_py_word(py, slot), end);

	for (uint64_t i = 0; i < keys.count && !visit->ended; i++) {
		uint64_t key = rs_py_key_slot(&keys, i);

		rs_py_give_slot(visit, key, hold, key_naming, 0, NULL);
		rs_py_give_slot(visit, key + RS_WORD, hold, RS_PY_VALUE, rs_py_word(py, key), NULL);
	}
}

static bool is_interned_table(const struct rs_py *py, uint64_t dict)
{
	return rs_py_word(py, dict + py->layout.dict_used) >= RS_PY_FEWEST_INTERNED &&
	       rs_py_interned_by(py, dict);
}

void rs_py_visit_dict(struct rs_py_visit *visit)
{
	const struct rs_py *py = visit->py;
	const struct rs_py_layout *layout = &py->layout;
	uint64_t dict = visit->object->address;
	uint64_t values = member(visit, layout->dict_values);

	if (values == 0) {
		give_table(visit, dict + layout->dict_keys,
			   is_interned_table(py, dict) ? RS_PY_BORROWED : RS_PY_STRONG, RS_PY_KEY);
		return;
	}
	/* The class gives shared keys, and the instance gives the values that lie in it. */
	rs_py_give_slot(visit, dict + layout->dict_keys, RS_PY_RAW, RS_PY_HIDDEN, 0, "shared keys");
	if (layout->values_embedded != RS_PY_ABSENT &&
	    (uint8_t)rs_py_bits(py, values + layout->values_embedded))
		rs_py_give_slot(visit, dict + layout->dict_values, RS_PY_RAW, RS_PY_HIDDEN, 0,
				"values");
	else
		rs_py_give_values(
			visit, values,
			rs_py_give_buffer(visit, dict + layout->dict_values, "values").end,
			member(visit, layout->dict_keys), RS_PY_VALUE);
}

/* Whether the node that `slot` points to links back to `previous`, so that no list can loop. One
 * that is being linked does not yet, and the rest of its list is then left to a plain scan. */
static bool follow(struct rs_py_visit *visit, uint64_t slot, uint64_t back_link, uint64_t previous,
		   uint64_t words, const char *what)
{
	uint64_t node = rs_py_word(visit->py, slot);

	if (node == 0 || node % RS_WORD != 0)
		return false;
	if (previous != 0 && rs_py_word(visit->py, node + back_link * RS_WORD) != previous) {
		rs_py_give_slot(visit, slot, RS_PY_RAW, RS_PY_HIDDEN, 0, what);
		visit->exact = false;
		return false;
	}
	return rs_py_give_buffer(visit, slot, what).end >= node + words * RS_WORD;
}

void rs_py_visit_ordered_dict(struct rs_py_visit *visit)
{
	uint64_t slot =
		visit->object->address + visit->py->layout.dict_size + ORDERED_FIRST * RS_WORD;
	uint64_t first = rs_py_word(visit->py, slot);

	rs_py_visit_dict(visit);
	for (uint64_t node = 0;
	     (node == 0 || rs_py_word(visit->py, slot) != first) &&
	     follow(visit, slot, NODE_PREVIOUS, node, NODE_PREVIOUS + 1, "order");
	     slot = node + NODE_NEXT * RS_WORD) {
		node = rs_py_word(visit->py, slot);
		/* Not always the dict's own key: an equal one may have replaced that. */
		rs_py_give_slot(visit, node + NODE_KEY * RS_WORD, RS_PY_STRONG, RS_PY_KEY, 0, NULL);
	}
}

void rs_py_visit_set(struct rs_py_visit *visit)
{
	const struct rs_py_layout *layout = &visit->py->layout;
	const struct rs_py_object *set = visit->object;
	uint64_t entry = member(visit, layout->set_table);
	uint64_t end =
		entry == set->address + layout->set_small_table
			? set->block.end
			: rs_py_give_buffer(visit, set->address + layout->set_table, "table").end;
	uint64_t count = rs_min(member(visit, layout->set_mask) + 1,
				rs_range_size((struct rs_range){ entry, end }) / (2 * RS_WORD));

	/* A key, and its hash; that of a removed one is -1. */
	for (; count > 0 && !visit->ended && entry % RS_WORD == 0; count--, entry += 2 * RS_WORD)
		if (rs_py_word(visit->py, entry + RS_WORD) != UINT64_MAX)
			rs_py_give_slot(visit, entry, RS_PY_STRONG, RS_PY_KEY, 0, NULL);
}

void rs_py_visit_deque(struct rs_py_visit *visit)
{
	const struct rs_py *py = visit->py;
	uint64_t words = visit->object->address + py->layout.object_size;
	uint64_t length = member(visit, py->layout.ob_size);
	uint64_t skipped = rs_min(rs_py_word(py, words + DEQUE_LEFT_INDEX * RS_WORD), BLOCK_ITEMS);
	uint64_t slot = words + DEQUE_LEFT_BLOCK * RS_WORD;
	uint64_t first = rs_py_word(py, slot);

	for (uint64_t block = 0, done = 0;
	     (block == 0 || (done < length && rs_py_word(py, slot) != first)) &&
	     follow(visit, slot, 0, block, BLOCK_ITEMS + 2, "block");
	     skipped = 0) {
		block = rs_py_word(py, slot);
		slot = block + (1 + BLOCK_ITEMS) * RS_WORD;
		give_items(visit, block + (1 + skipped) * RS_WORD, length - done, slot, done);
		done += BLOCK_ITEMS - skipped;
	}
	uint64_t spares =
		py->layout.minor > 10 ? rs_py_word(py, words + DEQUE_SPARE_COUNT * RS_WORD) : 0;

	for (uint64_t i = 0; i < rs_min(spares, MOST_SPARES); i++)
		rs_py_give_buffer(visit, words + (DEQUE_SPARES + i) * RS_WORD, "spare block");
}

/* Each thread specialises a copy of its own, and caches in it addresses that it does not count. The
 * array has its length, the code object's own bytecode, and then the copies. */
void rs_py_visit_bytecode_copies(struct rs_py_visit *visit)
{
	uint64_t slot = visit->object->address + visit->py->layout.code_copies;
	uint64_t end = rs_py_give_buffer(visit, slot, "bytecode copies").end;
	uint64_t array = rs_py_word(visit->py, slot);
	uint64_t length = rs_py_word(visit->py, array);

	for (uint64_t i = 2; i <= length && array + (i + 1) * RS_WORD <= end && !visit->ended; i++)
		rs_py_give_buffer(visit, array + i * RS_WORD, "bytecode");
}

void rs_py_visit_type(struct rs_py_visit *visit)
{
	const struct rs_py_layout *layout = &visit->py->layout;
	const struct rs_py_object *type = visit->object;
	const struct {
		uint64_t offset;
		enum rs_py_hold hold;
		enum rs_py_naming naming;
		const char *member;
	} known[] = {
		/* By offset. Its dict and its weak references are fields. */
		{ layout->tp_flags, RS_PY_DATA, RS_PY_HIDDEN, NULL },
		{ layout->tp_base, RS_PY_STRONG, RS_PY_MEMBER, "__base__" },
		{ layout->tp_dict, RS_PY_DATA, RS_PY_HIDDEN, NULL },
		{ layout->tp_bases, RS_PY_STRONG, RS_PY_MEMBER, "__bases__" },
		{ layout->tp_mro, RS_PY_STRONG, RS_PY_MEMBER, "__mro__" },
		{ layout->tp_cache, RS_PY_STRONG, RS_PY_HIDDEN, "cache" },
		{ layout->tp_subclasses, RS_PY_STRONG, RS_PY_HIDDEN, "subclasses" },
		{ layout->tp_weaklist, RS_PY_DATA, RS_PY_HIDDEN, NULL },
		{ layout->ht_name, RS_PY_STRONG, RS_PY_MEMBER, "__name__" },
		{ layout->ht_slots, RS_PY_STRONG, RS_PY_HIDDEN, "slots" },
		{ layout->ht_qualname, RS_PY_STRONG, RS_PY_MEMBER, "__qualname__" },
		{ layout->ht_cached_keys, RS_PY_DATA, RS_PY_HIDDEN, NULL },
		{ layout->ht_module, RS_PY_STRONG, RS_PY_HIDDEN, "module" },
		{ layout->ht_cached_getitem, RS_PY_BORROWED, RS_PY_HIDDEN, NULL },
		{ layout->ht_cached_init, RS_PY_BORROWED, RS_PY_HIDDEN, NULL },
	};
	bool on_heap = member(visit, layout->tp_flags) & RS_PY_HEAP_TYPE;
	uint64_t size = rs_min(on_heap ? layout->heap_type_size : layout->type_size,
			       type->block.end - type->address);
	/* The rest point to C's functions and tables, to names, and to its doc string. */
	struct rs_range rest = { type->address + layout->tp_name, 0 };

	for (size_t i = 0; i < RS_COUNT(known) && known[i].offset < size; i++) {
		rest.end = type->address + known[i].offset;
		rs_py_give_words(visit, rest, RS_PY_RAW);
		if (known[i].hold != RS_PY_DATA)
			rs_py_give_slot(visit, rest.end, known[i].hold, known[i].naming, 0,
					known[i].member);
		rest.start = rest.end + RS_WORD;
	}
	rs_py_give_words(visit, (struct rs_range){ rest.start, type->address + size }, RS_PY_RAW);
	if (!on_heap || size < layout->heap_type_size) {
		rs_py_give_words(visit, (struct rs_range){ type->address + size, type->block.end },
				 RS_PY_MAYBE);
		return;
	}
	give_table(visit, type->address + layout->ht_cached_keys, RS_PY_STRONG, RS_PY_HIDDEN);
	/* Its members follow what its metatype adds. */
	rest.start = type->address + type->type->basic_size;
	rest.end = rs_min(type->block.end,
			  rest.start + member(visit, layout->ob_size) * layout->member_size);
	rs_py_give_words(visit, rest, RS_PY_RAW);
}
