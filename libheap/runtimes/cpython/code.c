#include "libheap/runtimes/cpython/code.h"

#include <limits.h>

#include "libheap/runtimes/cpython/fields.h"
#include "libheap/runtimes/cpython/lines.h"
#include "libheap/runtimes/cpython/scalars.h"

#define LARGEST_LINE_TABLE (16 * RS_MIB)

bool rs_py_is_code(const struct rs_py *py, uint64_t object)
{
	uint64_t type = rs_py_word(py, object + py->layout.ob_type);
	char name[sizeof "code"];

	return rs_py_read(py, rs_py_word(py, type + py->layout.tp_name), name, sizeof name) &&
	       memcmp(name, "code", sizeof name) == 0;
}

static uint32_t line_at(const struct rs_py *py, uint64_t code, int64_t progress)
{
	uint32_t first = (uint32_t)rs_py_bits(py, code + py->layout.code_first_line);
	struct rs_range range;

	if (progress < 0)
		return first;
	if (!rs_py_bytes(py, rs_py_word(py, code + py->layout.code_lines), &range) ||
	    rs_range_size(range) > LARGEST_LINE_TABLE)
		return 0;
	RS_AUTO_FREE void *bytes = malloc(rs_range_size(range) + 1);
	struct rs_cursor table = rs_cursor_over(bytes, rs_range_size(range));

	if (py->probe)
		py->probe->failed |= !bytes;
	if (!bytes || !rs_py_read(py, range.start, bytes, table.left))
		return 0;
	return py->layout.code_instructions == RS_PY_ABSENT
		       ? rs_py_line_in_pairs(table, first, (uint64_t)progress)
		       : rs_py_line_in_locations(table, first, (uint64_t)progress);
}

static size_t misses_of(const struct rs_py *py)
{
	return py->probe ? py->probe->misses : 0;
}

const struct rs_py_place *rs_py_place_of(const struct rs_py *py, struct rs_map *known,
					 uint64_t code, int64_t progress)
{
	const uint64_t key[] = { code, (uint64_t)progress };
	const struct rs_py_place *found = rs_map_find(known, key, sizeof key);
	union {
		struct rs_py_place place;
		char room[sizeof(struct rs_py_place) + RS_PY_NAME_SIZE + PATH_MAX];
	} made = { 0 };
	char *texts = made.room + offsetof(struct rs_py_place, texts);
	size_t misses = misses_of(py);

	if (found)
		return found;
	made.place.line = line_at(py, code, progress);
	rs_py_text(py, rs_py_word(py, code + py->layout.code_name), texts, RS_PY_NAME_SIZE);
	texts += strlen(texts) + 1;
	rs_py_text(py, rs_py_word(py, code + py->layout.code_file), texts, PATH_MAX);
	texts += strlen(texts) + 1;
	made.place.whole = misses_of(py) == misses;
	return rs_map_add(known, key, sizeof key, &made, (size_t)(texts - made.room));
}
