#include "libheap/runtimes/cpython/members.h"

#include <ctype.h>
#include <inttypes.h>

#include "libheap/runtimes/cpython/dict.h"
#include "libheap/runtimes/cpython/frames.h"
#include "libheap/runtimes/cpython/scalars.h"
#include "libheap/runtimes/cpython/visitor.h"

#define ARRAY "numpy.ndarray"

enum {
	MOST_ATTRIBUTES = 256, /* a __dict__ with more is used as a table */
	LONGEST_RECORD = 8,    /* a longer tuple is used as a list */
	NAME_SIZE = 96,
	MOST_BASES = 64,
	/* .assume.ndarray: in words, after an object's header. */
	ARRAY_DATA = 0,
	ARRAY_SHAPE = 2,
	ARRAY_STRIDES = 3,
	ARRAY_BASE = 4,
};

struct namer {
	struct rs_types *types;
	const struct rs_py *py;
	struct rs_member_visitor *visitor;
	struct rs_py_object object;
	uint64_t length;
	uint64_t keys; /* met so far */
	uint64_t code; /* of a function */
	/* While a part is visited: what the names in it follow. */
	const char *prefix;
	uint64_t part_length;
};

bool rs_py_identifier(const struct rs_py *py, uint64_t object, char *text, size_t size)
{
	enum {
		LONGEST_CHARACTER = 4
	};
	size_t length = 0;

	rs_py_text(py, object, text, size);
	while (isalnum((uint8_t)text[length]) || text[length] == '_' ||
	       (uint8_t)text[length] > 0x7f)
		length++;
	return length > 0 && !text[length] && length + LONGEST_CHARACTER < size &&
	       !isdigit((uint8_t)*text);
}

bool rs_py_derives(const struct rs_py_type *type, const char *name)
{
	for (int i = 0; type && i < MOST_BASES; i++, type = type->base)
		if (strcmp(type->name, name) == 0)
			return true;
	return false;
}

bool rs_py_is_array_data(const struct rs_py *py, const struct rs_py_object *object, uint64_t slot)
{
	uint64_t words = object->address + py->layout.object_size;

	return slot == words + ARRAY_DATA * RS_WORD && rs_py_derives(object->type, ARRAY) &&
	       rs_py_word(py, words + ARRAY_BASE * RS_WORD) == 0;
}

static bool give(struct namer *namer, const struct rs_py_reference *reference,
		 enum rs_member_kind kind, const char *step)
{
	struct rs_object_member member = { kind,
					   step,
					   reference->slot,
					   reference->value,
					   .index = reference->name,
					   .key = reference->name };

	if (reference->naming == RS_PY_KEY)
		member.index = namer->keys++;
	else if (reference->naming == RS_PY_HIDDEN)
		member.index = reference->slot - namer->object.address;
	member.label = reference->naming == RS_PY_HIDDEN ? reference->member : NULL;
	namer->visitor->see(namer->visitor, &member);
	return !namer->visitor->done;
}

/* NULL if the str is no name. */
static const char *named_step(struct namer *namer, const char *prefix, uint64_t name)
{
	const void **memo =
		rs_types_memo(namer->types, name, (uintptr_t)prefix, RS_PY_MEMO_ATTRIBUTE);
	char text[NAME_SIZE];

	if (!*memo && rs_py_identifier(namer->py, name, text, sizeof text))
		*memo = rs_types_text(namer->types, "%s.%s", prefix, text);
	return *memo;
}

static const char *member_step(struct namer *namer, const char *member)
{
	const void **memo = rs_types_memo(namer->types, (uintptr_t)member, 0, RS_PY_MEMO_MEMBER);

	return *memo ? *memo : (*memo = rs_types_text(namer->types, ".%s", member));
}

static bool give_attribute(struct namer *namer, const struct rs_py_reference *reference,
			   const char *prefix)
{
	const char *step = named_step(namer, prefix, reference->name);

	return step ? give(namer, reference, RS_MEMBER_ATTRIBUTE, step)
		    : give(namer, reference, RS_MEMBER_VALUE, ".__dict__[]");
}

static uint64_t item_of(const struct rs_py *py, uint64_t tuple, uint64_t index)
{
	return rs_py_is(py, tuple, RS_PY_IS_TUPLE) &&
			       index < rs_py_word(py, tuple + py->layout.ob_size)
		       ? rs_py_word(py, tuple + py->layout.tuple_items + index * RS_WORD)
		       : 0;
}

/* The items of a short tuple are of different sorts, and those of a namedtuple have names. */
static const char *item_step(struct namer *namer, uint64_t index)
{
	const struct rs_py *py = namer->py;
	const struct rs_py_type *type = namer->object.type;

	if (type->kind != RS_PY_TUPLE || index >= MOST_ATTRIBUTES ||
	    (namer->length > LONGEST_RECORD && !(type->flags & RS_PY_HEAP_TYPE)))
		return "[]";
	const char *step = *rs_types_memo(namer->types, type->address, index, RS_PY_MEMO_ITEM);
	uint64_t fields = 0;

	if (step)
		return step;
	for (int i = 0; !fields && type && (type->flags & RS_PY_HEAP_TYPE) && i < MOST_BASES;
	     i++, type = type->base)
		fields = rs_py_dict_get(py, rs_py_word(py, type->address + py->layout.tp_dict),
					"_fields");
	step = named_step(namer, "", item_of(py, fields, index));
	if (!step)
		step = namer->object.type->flags & RS_PY_HEAP_TYPE
			       ? "[]"
			       : rs_types_text(namer->types, "[%" PRIu64 "]", index);
	*rs_types_memo(namer->types, namer->object.type->address, index, RS_PY_MEMO_ITEM) = step;
	return step;
}

/* Defaults are those of the last positional parameters, and cells those of the last variables. */
static const char *variable_step(struct namer *namer, uint64_t index, enum rs_py_memo sort)
{
	const struct rs_py *py = namer->py;
	uint64_t from_end = namer->part_length - index;
	const char *step = *rs_types_memo(namer->types, namer->code, from_end, sort);

	if (step)
		return step;
	bool apart = sort == RS_PY_MEMO_CELL && py->layout.code_free_names != RS_PY_ABSENT;
	uint64_t names = rs_py_word(
		py, namer->code + (apart ? py->layout.code_free_names : py->layout.code_names));
	uint64_t end = sort == RS_PY_MEMO_CELL
			       ? rs_py_word(py, names + py->layout.ob_size)
			       : (uint32_t)rs_py_bits(py, namer->code + py->layout.code_arguments);

	step = named_step(namer, namer->prefix, item_of(py, names, end - from_end));
	if (!step)
		step = rs_types_text(namer->types, "%s[]", namer->prefix);
	*rs_types_memo(namer->types, namer->code, from_end, sort) = step;
	return step;
}

static bool see_in_dict(void *context, const struct rs_py_reference *reference)
{
	struct namer *namer = context;

	if (reference->hold == RS_PY_BUFFER)
		return give(namer, reference, RS_MEMBER_PART, NULL);
	if (reference->naming == RS_PY_KEY)
		return give(namer, reference, RS_MEMBER_KEY, ".__dict__[]<key>");
	return reference->naming != RS_PY_VALUE || give_attribute(namer, reference, namer->prefix);
}

static bool see_default(void *context, const struct rs_py_reference *reference)
{
	return reference->naming != RS_PY_INDEX ||
	       give(context, reference, RS_MEMBER_ATTRIBUTE,
		    variable_step(context, reference->name, RS_PY_MEMO_DEFAULT));
}

static bool see_cell(void *context, const struct rs_py_reference *cell)
{
	struct namer *namer = context;
	struct rs_py_reference contents = { .slot = cell->value + namer->py->layout.object_size,
					    .naming = RS_PY_MEMBER };

	contents.value = rs_py_word(namer->py, contents.slot);
	return cell->naming != RS_PY_INDEX ||
	       (give(namer, cell, RS_MEMBER_PART, NULL) &&
		(contents.value == 0 || give(namer, &contents, RS_MEMBER_ATTRIBUTE,
					     variable_step(namer, cell->name, RS_PY_MEMO_CELL))));
}

/* What a small dict or tuple holds for the object is as good as the object's own. */
static bool adopt(struct namer *namer, const struct rs_py_reference *reference,
		  enum rs_py_kind kind, const char *prefix, rs_py_see *see)
{
	struct rs_py_object part;

	if (!rs_py_object_at(namer->py, reference->value, &part) || part.type->kind != kind ||
	    (part.type->flags & RS_PY_HEAP_TYPE) ||
	    !rs_py_length(namer->py, &part, &namer->part_length) ||
	    namer->part_length > MOST_ATTRIBUTES)
		return give(namer, reference, RS_MEMBER_ATTRIBUTE,
			    member_step(namer, reference->member ? reference->member : "__dict__"));
	uint64_t keys = namer->keys;

	namer->prefix = prefix;
	namer->keys = 0;
	if (give(namer, reference, RS_MEMBER_PART, NULL))
		rs_py_visit(namer->py, &part, see, namer);
	namer->keys = keys;
	return !namer->visitor->done;
}

static bool see_member(struct namer *namer, const struct rs_py_reference *reference)
{
	if (reference->slot == namer->object.address + namer->py->layout.ob_type)
		return give(namer, reference, RS_MEMBER_CLASS, ".__class__");
	if (namer->object.type->kind == RS_PY_FUNCTION) {
		if (strcmp(reference->member, "__code__") == 0)
			namer->code = reference->value;
		else if (strcmp(reference->member, "__defaults__") == 0)
			return adopt(namer, reference, RS_PY_TUPLE, ".__defaults__", see_default);
		else if (strcmp(reference->member, "__kwdefaults__") == 0)
			return adopt(namer, reference, RS_PY_DICT, ".__kwdefaults__", see_in_dict);
		else if (strcmp(reference->member, "__closure__") == 0)
			return adopt(namer, reference, RS_PY_TUPLE, ".__closure__", see_cell);
	}
	return give(namer, reference, RS_MEMBER_ATTRIBUTE, member_step(namer, reference->member));
}

static bool see_hidden(struct namer *namer, const struct rs_py_reference *reference)
{
	const struct rs_py_type *type = namer->object.type;
	uint64_t word =
		(reference->slot - namer->object.address - namer->py->layout.object_size) / RS_WORD;

	if (!rs_blocks_find(&namer->py->heap->blocks, reference->value) ||
	    (reference->hold == RS_PY_RAW && type->kind == RS_PY_DICT))
		return true;
	if (reference->hold == RS_PY_RAW && (type->kind == RS_PY_TYPE || type->kind == RS_PY_CODE))
		return give(namer, reference, RS_MEMBER_PART, NULL);
	if (word <= ARRAY_BASE && !reference->member && rs_py_derives(type, ARRAY)) {
		if (word == ARRAY_SHAPE || word == ARRAY_STRIDES)
			return give(namer, reference, RS_MEMBER_PART, NULL);
		if (word == ARRAY_DATA || word == ARRAY_BASE)
			return give(namer, reference, RS_MEMBER_ATTRIBUTE,
				    word == ARRAY_DATA ? ".data" : ".base");
	}
	return give(namer, reference, RS_MEMBER_ATTRIBUTE, "");
}

/* Only this says whose frame it is: ".<app.load>.rows". */
static bool see_local(struct namer *namer, const struct rs_py_reference *reference)
{
	uint64_t code = rs_py_word(namer->py, reference->frame + namer->py->layout.frame_code);
	const void **function = rs_types_memo(namer->types, code, 0, RS_PY_MEMO_FUNCTION);
	char name[2 * NAME_SIZE];

	if (!*function) {
		rs_py_name_frame(namer->py, reference->frame, name, sizeof name);
		*function = rs_types_text(namer->types, ".<%s>", name);
	}
	const char *prefix = *function ? *function : "";
	const char *step = named_step(namer, prefix, reference->name);

	return give(namer, reference, RS_MEMBER_ATTRIBUTE, step ? step : prefix);
}

static bool see(void *context, const struct rs_py_reference *reference)
{
	struct namer *namer = context;
	enum rs_py_kind kind = namer->object.type->kind;

	if (reference->hold > RS_PY_MAYBE)
		return true;
	if (reference->hold == RS_PY_BUFFER)
		return give(namer, reference, RS_MEMBER_PART, NULL);
	switch (reference->naming) {
	case RS_PY_MEMBER:
		return see_member(namer, reference);
	case RS_PY_NAMESPACE: /* a module's is also its functions' */
		return kind == RS_PY_MODULE
			       ? give(namer, reference, RS_MEMBER_ATTRIBUTE, ".__dict__")
			       : adopt(namer, reference, RS_PY_DICT, "", see_in_dict);
	case RS_PY_ATTRIBUTE:
		return give_attribute(namer, reference, "");
	case RS_PY_LOCAL:
		return see_local(namer, reference);
	case RS_PY_VALUE:
		return give(namer, reference, RS_MEMBER_VALUE, "[]");
	case RS_PY_KEY:
		return kind == RS_PY_SET ? give(namer, reference, RS_MEMBER_ELEMENT, "[]")
					 : give(namer, reference, RS_MEMBER_KEY, "[]<key>");
	case RS_PY_INDEX:
		return give(namer, reference, RS_MEMBER_ELEMENT, item_step(namer, reference->name));
	default:
		return see_hidden(namer, reference);
	}
}

uint64_t rs_py_visit_members(struct rs_types *types, uint64_t address,
			     struct rs_member_visitor *visitor)
{
	struct namer namer = { .types = types,
			       .py = types->heap->runtime_state,
			       .visitor = visitor };

	if (!rs_py_object_at(namer.py, address, &namer.object))
		return 0;
	rs_py_length(namer.py, &namer.object, &namer.length);
	rs_py_visit(namer.py, &namer.object, see, &namer);
	return namer.length;
}
