/* Types, keys and values, as Python writes them. */
#include "libheap/runtimes/cpython/names.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "libheap/runtimes/cpython/members.h"
#include "libheap/runtimes/cpython/scalars.h"
#include "libheap/types/literals.h"

enum {
	KEY_SIZE = 80,
	LONGEST_KEY_TUPLE = 4,
	BITS_PER_DIGIT = 30,
};

static uint64_t object_in(struct rs_types *types, uint64_t start)
{
	const struct rs_py *py = types->heap->runtime_state;
	struct rs_py_object object;

	return rs_py_object_in(py, rs_py_block(py, start), &object) ? object.address : 0;
}

static enum rs_role role_of(const struct rs_py_type *type)
{
	switch (type->kind) {
	case RS_PY_TUPLE:
	case RS_PY_LIST:
	case RS_PY_DICT:
	case RS_PY_SET:
	case RS_PY_DEQUE:
		return RS_ROLE_STORAGE;
	default:
		return strchr(type->name, '.') ? RS_ROLE_NONE : RS_ROLE_NODE;
	}
}

static const struct rs_type *type_of(struct rs_types *types, uint64_t object)
{
	const struct rs_py *py = types->heap->runtime_state;
	uint64_t address = rs_py_word(py, object + py->layout.ob_type);
	const void **memo = rs_types_memo(types, address, 0, RS_PY_MEMO_TYPE);
	const struct rs_py_type *type = *memo ? NULL : rs_py_type_at(py, address);

	if (type)
		*memo = rs_types_add(types, (struct rs_type){ .name = type->name,
							      .evidence = RS_BY_RUNTIME,
							      .role = role_of(type) });
	return *memo;
}

__attribute__((format(printf, 3, 4))) static void append(char *text, size_t size,
							 const char *format, ...)
{
	size_t length = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + length, size - length, format, arguments);
	va_end(arguments);
}

static void express_str(const struct rs_py *py, uint64_t object, struct rs_literal *literal)
{
	struct rs_py_str str = { 0 };
	uint64_t characters = 0;

	rs_py_str(py, object, &str);
	rs_py_text(py, object, literal->text, literal->size);
	for (const char *at = literal->text; *at; at++)
		characters += (uint8_t)*at >> 6 != 2;
	literal->is_text = true;
	literal->cut = characters < str.length;
}

static void express_float(uint64_t bits, char *text, size_t size)
{
	double value;

	memcpy(&value, &bits, sizeof value);
	rs_write_double(value, text, size);
	if (!strpbrk(text, ".en"))
		append(text, size, ".0");
}

static void express_int(const struct rs_py *py, const struct rs_py_object *object, char *text,
			size_t size)
{
	int64_t value;

	if (!rs_py_int(py, object->address, &value))
		snprintf(text, size, "<up to %" PRIu64 " bits>",
			 rs_py_digit_count(py, object->address) * BITS_PER_DIGIT);
	else if (strcmp(object->type->name, "bool") == 0)
		snprintf(text, size, "%s", value ? "True" : "False");
	else
		snprintf(text, size, "%" PRId64, value);
}

static bool express(struct rs_types *types, uint64_t address, struct rs_literal *literal)
{
	const struct rs_py *py = types->heap->runtime_state;
	struct rs_py_object object;
	struct rs_range bytes;

	if (!rs_py_object_at(py, address, &object))
		return false;
	if (object.type->kind == RS_PY_STR) {
		express_str(py, address, literal);
	} else if (object.type->kind != RS_PY_ARRAY && rs_py_data(py, &object, &bytes)) {
		rs_express_bytes(py->subject->modules, bytes, literal);
	} else if (object.type->kind == RS_PY_INT) {
		express_int(py, &object, literal->text, literal->size);
	} else if (object.type->kind == RS_PY_FLOAT) {
		express_float(rs_py_word(py, address + py->layout.object_size), literal->text,
			      literal->size);
	} else {
		snprintf(literal->text, literal->size, "None");
		return strcmp(object.type->name, "NoneType") == 0;
	}
	return true;
}

static void append_value(struct rs_types *types, uint64_t object, char *text, size_t size)
{
	char value[KEY_SIZE];
	struct rs_literal literal = { .text = value, .size = sizeof value };
	const struct rs_type *type = type_of(types, object);

	if (!express(types, object, &literal))
		append(text, size, "<%s at 0x%" PRIx64 ">", type ? type->name : "object", object);
	else if (!literal.is_text)
		append(text, size, "%s", value);
	else
		append(text, size, "%s'%s'%s",
		       rs_py_is(types->heap->runtime_state, object, RS_PY_IS_STR) ? "" : "b", value,
		       literal.cut ? "..." : "");
}

static void append_key(struct rs_types *types, uint64_t key, char *text, size_t size)
{
	const struct rs_py *py = types->heap->runtime_state;
	uint64_t length = rs_py_word(py, key + py->layout.ob_size);

	if (!rs_py_is(py, key, RS_PY_IS_TUPLE) || length > LONGEST_KEY_TUPLE) {
		append_value(types, key, text, size);
		return;
	}
	append(text, size, "(");
	for (uint64_t i = 0; i < length; i++) {
		append(text, size, "%s", i > 0 ? ", " : "");
		append_value(types, rs_py_word(py, key + py->layout.tuple_items + i * RS_WORD),
			     text, size);
	}
	append(text, size, "%s)", length == 1 ? "," : "");
}

static void spell(struct rs_types *types, const struct rs_object_member *member, bool contents,
		  char *text, size_t size)
{
	int lead = (int)strcspn(member->step, "[");

	if (member->kind == RS_MEMBER_VALUE) {
		snprintf(text, size, "%.*s[%s", lead, member->step, contents ? "" : "...");
		if (contents)
			append_key(types, member->key, text, size);
		append(text, size, "]");
	} else if (member->kind == RS_MEMBER_KEY) {
		snprintf(text, size, "%.*s.keys()[%" PRIu64 "]", lead, member->step, member->index);
	} else if (member->kind == RS_MEMBER_ELEMENT && member->step[lead]) {
		snprintf(text, size, "[%" PRIu64 "]", member->index);
	} else if (*member->step) {
		snprintf(text, size, "%s", member->step);
	} else if (member->label) {
		snprintf(text, size, ".(%s)", member->label);
	} else {
		snprintf(text, size, ".(+0x%" PRIx64 ")", member->index);
	}
}

const struct rs_naming rs_py_names = { object_in, type_of, rs_py_visit_members,
				       spell,     express, .advise = rs_py_advise };
