#include "libheap/runtimes/cpython/fields.h"

#include <ctype.h>

#include "libheap/runtimes/cpython/structures.h"

enum {
	MOST_WORDS = 512, /* beyond these, an instance is scanned conservatively */
	MEMBER_OBJECT = 6,
	MEMBER_OBJECT_OR_ERROR = 16,
	LARGEST_MEMBER = 64,
};

/* A field for each word of an instance. */
struct plan {
	struct rs_py *py;
	struct rs_py_type *type;
	struct rs_py_field words[MOST_WORDS];
	size_t inherited;
	size_t count;
	bool failed;
};

const char *rs_py_keep_name(struct rs_py *py, const char *name, size_t length)
{
	char copy[RS_PY_NAME_SIZE] = "";

	length = rs_min(length, sizeof copy - 1);
	memcpy(copy, name, length);
	const char *kept = rs_map_find(&py->names, copy, length + 1);

	return kept ? kept : rs_map_add(&py->names, copy, length + 1, copy, length + 1);
}

void rs_py_read_name(const struct rs_py *py, uint64_t address, char *name, size_t size)
{
	name[rs_modules_read(py->subject->modules, address, name, size - 1)] = '\0';
}

static void name_field(struct plan *plan, struct rs_py_field *field, enum rs_py_naming naming,
		       const char *name, size_t length)
{
	*field = (struct rs_py_field){ .hold = RS_PY_STRONG,
				       .naming = (uint8_t)naming,
				       .member = rs_py_keep_name(plan->py, name, length) };
	plan->failed |= !field->member;
}

/* The number of words that a token of a structure's `words` stands for. */
static size_t span_of(const char *token, size_t left)
{
	if (token[0] == '.')
		return left;
	return token[0] == '-' && isdigit(token[1]) ? strtoul(token + 1, NULL, 10) : 1;
}

static const char *next_token(const char *token)
{
	token += strcspn(token, " ");
	return token + strspn(token, " ");
}

static bool fits(const struct plan *plan, const struct rs_py_structure *structure)
{
	size_t word = plan->inherited;

	for (const char *token = structure->words; *token && word <= plan->count;
	     token = next_token(token))
		word += span_of(token, plan->count - word);
	return word == plan->count;
}

static void take_structure(struct plan *plan, const struct rs_py_structure *structure)
{
	static const char signs[] = "-.?*#=~^";
	static const uint8_t holds[] = { RS_PY_DATA,   RS_PY_DATA, RS_PY_MAYBE,    RS_PY_RAW,
					 RS_PY_BUFFER, RS_PY_TWIN, RS_PY_BORROWED, RS_PY_WEAK };
	size_t word = plan->inherited;

	plan->type->structure = structure;
	plan->type->kind = structure->kind;
	for (const char *token = structure->words; *token; token = next_token(token)) {
		const char *sign = strchr(signs, token[0]);
		size_t length = strcspn(token, " ");

		if (token[0] == '(')
			name_field(plan, &plan->words[word++], RS_PY_HIDDEN, token + 1, length - 2);
		else if (!sign)
			name_field(plan, &plan->words[word++], RS_PY_MEMBER, token, length);
		else
			for (size_t end = word + span_of(token, plan->count - word); word < end;
			     word++)
				plan->words[word].hold = holds[sign - signs];
	}
}

static void look_for_structure(struct plan *plan)
{
	const struct rs_py *py = plan->py;
	char name[RS_PY_NAME_SIZE];

	rs_py_read_name(py, rs_py_word(py, plan->type->address + py->layout.tp_name), name,
			sizeof name);
	/* A class statement can give any name that has no dot. */
	if ((plan->type->flags & RS_PY_HEAP_TYPE) && !strchr(name, '.'))
		return;
	for (size_t i = 0; i < rs_py_structure_count; i++)
		if (strcmp(name, rs_py_structures[i].type_name) == 0 &&
		    fits(plan, &rs_py_structures[i])) {
			take_structure(plan, &rs_py_structures[i]);
			return;
		}
}

/* NULL unless an instance has a field at `offset`, after its header. */
static struct rs_py_field *field_at(struct plan *plan, uint64_t offset)
{
	return offset % RS_WORD == 0 && offset >= plan->py->layout.object_size &&
			       offset / RS_WORD < plan->count
		       ? &plan->words[offset / RS_WORD]
		       : NULL;
}

/* __slots__ are members too. Those of a struct sequence are its items. (.assume.python-members) */
static void take_members(struct plan *plan)
{
	const struct rs_py *py = plan->py;
	const struct rs_py_layout *layout = &py->layout;
	uint64_t at = rs_py_word(py, plan->type->address + layout->tp_members);
	uint64_t member[LARGEST_MEMBER / RS_WORD];
	char name[RS_PY_NAME_SIZE];

	for (size_t i = 0;
	     at != 0 && i < MOST_WORDS &&
	     rs_py_read(py, at + i * layout->member_size, member, layout->member_size) &&
	     member[0] != 0;
	     i++) {
		uint32_t sort = (uint32_t)member[layout->member_type / RS_WORD];
		uint64_t offset = member[layout->member_offset / RS_WORD];
		struct rs_py_field *field = field_at(plan, offset);

		if (sort != MEMBER_OBJECT && sort != MEMBER_OBJECT_OR_ERROR)
			continue;
		if (plan->type->kind == RS_PY_TUPLE && offset >= layout->tuple_items)
			plan->type->least_items =
				rs_max(plan->type->least_items,
				       (offset - layout->tuple_items) / RS_WORD + 1);
		if (field && field->hold == RS_PY_MAYBE) {
			rs_py_read_name(py, member[0], name, sizeof name);
			name_field(plan, field, RS_PY_MEMBER, name, strlen(name));
		}
	}
}

static void take_offsets(struct plan *plan)
{
	const struct rs_py *py = plan->py;
	struct rs_py_type *type = plan->type;
	uint64_t dict_offset = rs_py_word(py, type->address + py->layout.tp_dictoffset);
	struct rs_py_field *dict = field_at(plan, dict_offset);
	struct rs_py_field *weak_list =
		field_at(plan, rs_py_word(py, type->address + py->layout.tp_weaklistoffset));
	struct rs_py_field *call =
		field_at(plan, rs_py_word(py, type->address + py->layout.tp_vectorcall_offset));

	if (call)
		*call = (struct rs_py_field){ .hold = RS_PY_DATA };
	if (weak_list)
		*weak_list = (struct rs_py_field){ .hold = RS_PY_WEAK };
	if (type->flags & py->layout.managed_dict_flag)
		return;
	if (dict)
		name_field(plan, dict, RS_PY_NAMESPACE, "__dict__", strlen("__dict__"));
	else if ((int64_t)dict_offset < 0 && dict_offset % RS_WORD == 0)
		type->dict_offset = (int64_t)dict_offset;
}

/* Whether its items come right after its base's fields, and what it adds only after them. */
static bool has_items_first(const struct rs_py_type *type)
{
	return type->kind == RS_PY_TUPLE || type->kind == RS_PY_INT || type->kind == RS_PY_BYTES;
}

/* Those of _io do not: they have their dict elsewhere, and other members in its place. */
static bool begins_as_its_base(const struct rs_py *py, const struct rs_py_type *type)
{
	const uint64_t offsets[] = { py->layout.tp_dictoffset, py->layout.tp_weaklistoffset };
	bool same = type->base && type->base->basic_size <= type->basic_size;

	for (size_t i = 0; same && i < RS_COUNT(offsets); i++) {
		uint64_t inherited = rs_py_word(py, type->base->address + offsets[i]);

		same = (int64_t)inherited <= 0 || type->base->structure ||
		       inherited == rs_py_word(py, type->address + offsets[i]);
	}
	return same;
}

static void inherit(struct plan *plan)
{
	struct rs_py_type *type = plan->type;
	const struct rs_py_type *base = begins_as_its_base(plan->py, type) ? type->base : NULL;

	plan->count = rs_min(type->basic_size / RS_WORD, MOST_WORDS);
	plan->inherited = plan->py->layout.object_size / RS_WORD;
	if (base) {
		type->kind = base->kind;
		type->structure = base->structure;
		type->least_items = base->least_items;
		plan->inherited = base->fields_end / RS_WORD;
		if (has_items_first(type))
			plan->count = plan->inherited;
	}
	for (size_t i = 0; i < plan->count; i++)
		plan->words[i] = (struct rs_py_field){ .hold = i < plan->inherited ? RS_PY_DATA
										   : RS_PY_MAYBE };
	for (uint32_t i = 0; base && i < base->field_count; i++)
		plan->words[base->fields[i].offset / RS_WORD] = base->fields[i];
}

/* A type with an allocator of its own may leave off the end of an instance, as datetime does. */
static uint64_t least_size(const struct rs_py *py, const struct rs_py_type *type)
{
	uint64_t usual = rs_py_word(py, py->type_type + py->layout.tp_alloc);

	if (type->kind == RS_PY_STR)
		return py->layout.str_ascii_size;
	return rs_py_word(py, type->address + py->layout.tp_alloc) == usual
		       ? type->basic_size
		       : py->layout.object_size;
}

bool rs_py_find_fields(struct rs_py *py, struct rs_py_type *type)
{
	struct plan plan;
	size_t count = 0;

	plan.py = py;
	plan.type = type;
	plan.failed = false;
	inherit(&plan);
	look_for_structure(&plan);
	take_members(&plan);
	take_offsets(&plan);
	type->fields_end = plan.count * RS_WORD;
	type->least_size = least_size(py, type);
	type->open_ended = type->basic_size > MOST_WORDS * RS_WORD ||
			   (type->item_size != 0 && type->kind == RS_PY_OTHER);
	type->exact = !type->open_ended;
	for (size_t i = 0; i < plan.count; i++) {
		type->exact = type->exact && plan.words[i].hold != RS_PY_MAYBE;
		plan.words[i].offset = (uint32_t)(i * RS_WORD);
		if (plan.words[i].hold != RS_PY_DATA)
			plan.words[count++] = plan.words[i];
	}
	type->fields = calloc(count + 1, sizeof *type->fields);
	if (!type->fields)
		return false;
	memcpy(type->fields, plan.words, count * sizeof *type->fields);
	type->field_count = (uint32_t)count;
	return !plan.failed;
}
