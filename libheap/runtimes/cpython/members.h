/* An object's references under the names that a Python programmer gives them. */
#pragma once

#include "libheap/runtimes/cpython/object.h"
#include "libheap/types/naming.h"

/* The third word of rs_types_memo(). */
enum rs_py_memo {
	RS_PY_MEMO_TYPE = 1,
	RS_PY_MEMO_ATTRIBUTE,
	RS_PY_MEMO_MEMBER,
	RS_PY_MEMO_ITEM,
	RS_PY_MEMO_DEFAULT,
	RS_PY_MEMO_CELL,
	RS_PY_MEMO_FUNCTION,
};

/* The `visit` of struct rs_naming. */
uint64_t rs_py_visit_members(struct rs_types *types, uint64_t address,
			     struct rs_member_visitor *visitor);

/* Writes the str; false unless it could be a name in a program, and fits. */
bool rs_py_identifier(const struct rs_py *py, uint64_t object, char *text, size_t size);
/* Whether the type or one of its bases has that name. */
bool rs_py_derives(const struct rs_py_type *type, const char *name);
/* Whether the object is a numpy array that owns its data, and points to them at `slot`. */
bool rs_py_is_array_data(const struct rs_py *py, const struct rs_py_object *object, uint64_t slot);
