/* Code objects, and where in the source their instructions are. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

enum {
	RS_PY_CODE_UNIT = 2 /* bytes */
};

/* What all frames at one instruction of a code object have in common. */
struct rs_py_place {
	uint32_t line;
	bool whole;   /* nothing of it was missing */
	char texts[]; /* the function, and then the file */
};

bool rs_py_is_code(const struct rs_py *py, uint64_t object);

/* `progress` is the index of an instruction. It lasts as long as `known`; NULL if memory ran out.
 */
const struct rs_py_place *rs_py_place_of(const struct rs_py *py, struct rs_map *known,
					 uint64_t code, int64_t progress);
