#include "libheap/runtimes/cpython/visitor.h"

#include "libheap/runtimes/cpython/dict.h"
#include "libheap/runtimes/cpython/scalars.h"
#include "libheap/runtimes/cpython/split_count.h"

/* A buffer may begin with guards, and an array of values with their order. */
#define LONGEST_PREFIX (12 * RS_WORD)
/* An allocator rounds up by less than this. More may be the data of a type that we do not know. */
#define SLACK (2 * RS_WORD)

enum {
	TAGGED_VALUES_MINOR = 12, /* has one word for the dict or, less 1, the values */
};

struct rs_range rs_py_give_buffer(struct rs_py_visit *visit, uint64_t slot, const char *member)
{
	const struct rs_blocks *blocks = &visit->py->heap->blocks;
	struct rs_py_reference reference = { .slot = slot,
					     .value = rs_py_word(visit->py, slot),
					     .hold = RS_PY_RAW,
					     .member = member };
	uint64_t start = rs_blocks_find(blocks, reference.value);

	if (start != 0 && start != visit->object->block.start &&
	    reference.value - start <= LONGEST_PREFIX) {
		reference.hold = RS_PY_BUFFER;
		reference.buffer = rs_py_block(visit->py, start);
	}
	rs_py_give(visit, &reference);
	return visit->ended ? (struct rs_range){ 0 } : reference.buffer;
}

void rs_py_give_words(struct rs_py_visit *visit, struct rs_range range, enum rs_py_hold hold)
{
	for (uint64_t slot = range.start; slot + RS_WORD <= range.end && !visit->ended;
	     slot += RS_WORD)
		rs_py_give_slot(visit, slot, hold, RS_PY_HIDDEN, 0, NULL);
	visit->exact = visit->exact && (hold != RS_PY_MAYBE || rs_range_size(range) < RS_WORD);
}

void rs_py_give_values(struct rs_py_visit *visit, uint64_t values, uint64_t end, uint64_t keys,
		       enum rs_py_naming naming)
{
	const struct rs_py *py = visit->py;
	const struct rs_py_keys names = rs_py_keys_at(py, keys, UINT64_MAX);
	uint64_t first = values + py->layout.values_items;
	uint64_t count =
		rs_min(names.count, rs_range_size((struct rs_range){ first, end }) / RS_WORD);

	if (py->layout.values_capacity != RS_PY_ABSENT)
		count = rs_min(count, (uint8_t)rs_py_bits(py, values + py->layout.values_capacity));
	for (uint64_t i = 0; i < count && values % RS_WORD == 0; i++)
		rs_py_give_slot(visit, first + i * RS_WORD, RS_PY_STRONG, naming,
				rs_py_word(py, rs_py_key_slot(&names, i)), NULL);
}

static void give_dict(struct rs_py_visit *visit, uint64_t slot)
{
	rs_py_give_slot(visit, slot, RS_PY_STRONG, RS_PY_NAMESPACE, 0, "__dict__");
}

/* The attributes of an instance that has no dict yet, or whose dict borrows them. */
static void visit_managed(struct rs_py_visit *visit)
{
	const struct rs_py *py = visit->py;
	const struct rs_py_object *object = visit->object;
	uint64_t keys = object->type->shared_keys;
	uint64_t slot = object->address + py->layout.managed_dict;
	bool tagged = py->layout.minor == TAGGED_VALUES_MINOR && rs_py_word(py, slot) % 2 != 0;

	if (!tagged)
		give_dict(visit, slot);
	if (tagged || py->layout.minor < TAGGED_VALUES_MINOR) {
		slot -= tagged ? 0 : RS_WORD;
		uint64_t end = rs_py_give_buffer(visit, slot, "values").end;

		rs_py_give_values(visit, rs_py_word(py, slot) + tagged, end, keys, RS_PY_ATTRIBUTE);
	} else if (object->type->flags & py->layout.inline_values_flag) {
		uint64_t values = object->address + object->type->basic_size;

		if ((uint8_t)rs_py_bits(py, values + py->layout.values_valid))
			rs_py_give_values(visit, values, object->block.end, keys, RS_PY_ATTRIBUTE);
	}
}

static void visit_dict_after_items(struct rs_py_visit *visit)
{
	const struct rs_py_object *object = visit->object;
	const struct rs_py_type *type = object->type;
	uint64_t items =
		type->kind == RS_PY_INT
			? rs_py_digit_count(visit->py, object->address)
			: rs_py_word(visit->py, object->address + visit->py->layout.ob_size);
	uint64_t slot = object->address +
			rs_align_up(type->basic_size + items * type->item_size, RS_WORD) +
			(uint64_t)type->dict_offset;

	if (slot >= object->address + type->fields_end && slot < object->block.end)
		give_dict(visit, slot);
}

static void visit_field(struct rs_py_visit *visit, const struct rs_py_field *field)
{
	uint64_t slot = visit->object->address + field->offset;

	if (field->hold == RS_PY_BUFFER) {
		rs_py_give_buffer(visit, slot, field->member);
		return;
	}
	/* The last link of an lru_cache's list points to the cache, without counting. */
	const struct rs_py_type *target =
		field->hold == RS_PY_TWIN ? rs_py_type_of(visit->py, rs_py_word(visit->py, slot))
					  : NULL;

	rs_py_give_slot(visit, slot,
			target && target->kind == RS_PY_LRU_CACHE ? RS_PY_BORROWED : field->hold,
			field->naming, 0, field->member);
}

bool rs_py_visit(const struct rs_py *py, const struct rs_py_object *object, rs_py_see *see,
		 void *context)
{
	const struct rs_py_type *type = object->type;
	struct rs_py_visit visit = { py, object, see, context, .exact = type->exact };
	struct rs_range tail = { object->address + type->fields_end, object->block.end };
	uint64_t size = object->block.end - object->address;
	bool managed = (type->flags & py->layout.managed_dict_flag) &&
		       object->address - object->block.start >= type->preheader;

	if (rs_py_may_link_work(py, object->address))
		rs_py_give_slot(&visit, object->address, RS_PY_MAYBE, RS_PY_HIDDEN, 0, NULL);
	if (type->flags & RS_PY_HEAP_TYPE)
		rs_py_give(&visit,
			   &(struct rs_py_reference){ .slot = object->address + py->layout.ob_type,
						      .value = type->address,
						      .naming = RS_PY_MEMBER,
						      .member = "__class__" });
	for (uint32_t i = 0; i < type->field_count && type->fields[i].offset < size; i++)
		visit_field(&visit, &type->fields[i]);
	if (managed)
		visit_managed(&visit);
	if (type->dict_offset < 0)
		visit_dict_after_items(&visit);
	if (type->structure && type->structure->visit)
		type->structure->visit(&visit);
	if (type->open_ended ||
	    (!type->exact && type->kind == RS_PY_OTHER &&
	     !(type->flags & py->layout.inline_values_flag) && rs_range_size(tail) >= SLACK))
		rs_py_give_words(&visit, tail, RS_PY_MAYBE);
	return visit.exact;
}
