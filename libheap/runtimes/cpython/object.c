#include "libheap/runtimes/cpython/object.h"

#include "libheap/runtimes/cpython/split_count.h"

#define IMMORTAL_COUNTS (UINT64_C(1) << 31) /* and above, in the low half of the word */

enum {
	IMMORTALS_MINOR = 12,
	COUNT_FLAGS_MINOR = 14, /* from then on the top 16 bits of the word are flags */
	LOWEST_ADDRESS = 1 << 16,
};

bool rs_py_read_count(const struct rs_py *py, struct rs_py_object *object)
{
	if (py->layout.free_threaded)
		return rs_py_read_split_count(py, object);
	uint64_t count = rs_py_word(py, object->address);

	if (py->layout.minor >= COUNT_FLAGS_MINOR)
		count &= UINT64_MAX >> 16;
	object->count = count;
	object->immortal = py->layout.minor >= IMMORTALS_MINOR && count >= IMMORTAL_COUNTS;
	object->deferred = false;
	/* Extensions that were built for older versions count immortal objects too, past 2^32. */
	return count != 0 && count < (object->immortal ? 3 : 1) * IMMORTAL_COUNTS;
}

/* A free-threaded build takes objects from heaps of their own, and all else from the first. */
static bool may_be_object(const struct rs_py *py, uint64_t start)
{
	return !py->layout.free_threaded || rs_heap_tag(py->heap, start) > 0;
}

bool rs_py_header_in(const struct rs_py *py, struct rs_range block, struct rs_py_object *object)
{
	uint64_t payload = rs_py_unwrap(py->heap, block.start);

	for (uint64_t before = 0; before <= RS_PY_LARGEST_PREHEADER &&
				  payload + before + py->layout.object_size <= block.end;
	     before += 2 * RS_WORD) {
		const struct rs_py_type *type = rs_py_type_at(
			py, rs_mirror_word(py->mirror, payload + before + py->layout.ob_type));

		/* A type that is not on Python's heap has no header of the collector's. */
		if (type &&
		    (type->preheader == before || (before == 0 && type->kind == RS_PY_TYPE))) {
			object->address = payload + before;
			object->type = type;
			object->block = block;
			return type->kind == RS_PY_TYPE || may_be_object(py, block.start);
		}
	}
	return false;
}

/* An array of references in which a class comes second would else pass for an instance of it. */
static bool counts_like_a_pointer(const struct rs_py *py, const struct rs_py_object *object)
{
	return object->count >= LOWEST_ADDRESS && object->count % RS_WORD == 0 &&
	       rs_py_type_of(py, object->count);
}

bool rs_py_object_in(const struct rs_py *py, struct rs_range block, struct rs_py_object *object)
{
	if (!rs_py_header_in(py, block, object) || !rs_py_read_count(py, object))
		return false;
	if (object->type->kind == RS_PY_TYPE)
		return rs_py_type_at(py, object->address) != NULL;
	return block.end - object->address >= object->type->least_size &&
	       !counts_like_a_pointer(py, object) &&
	       !rs_map_find(&py->impostors, &block.start, sizeof block.start);
}

static bool static_object_at(const struct rs_py *py, uint64_t address, struct rs_py_object *object)
{
	const struct rs_py_type *type = rs_py_type_of(py, address);
	const struct rs_module *module =
		type ? rs_modules_find(py->subject->modules, address) : NULL;

	if (!module)
		return false;
	uint64_t size = type->kind == RS_PY_TYPE ? py->layout.type_size : type->basic_size;

	if (type->kind == RS_PY_TUPLE)
		size += rs_py_word(py, address + py->layout.ob_size) * RS_WORD;
	*object = (struct rs_py_object){
		.address = address,
		.type = type,
		.block = { address, address + rs_min(size, module->range.end - address) },
		.immortal = true
	};
	return true;
}

bool rs_py_object_at(const struct rs_py *py, uint64_t address, struct rs_py_object *object)
{
	const struct rs_blocks *blocks = &py->heap->blocks;
	uint64_t start = rs_blocks_find(blocks, address);

	if (start == 0)
		return address % RS_WORD == 0 && static_object_at(py, address, object);
	return address - start < RS_CELL && rs_py_object_in(py, rs_py_block(py, start), object) &&
	       object->address == address;
}

bool rs_py_length(const struct rs_py *py, const struct rs_py_object *object, uint64_t *length)
{
	uint64_t offset;

	switch (object->type->kind) {
	case RS_PY_STR:
		offset = py->layout.str_length;
		break;
	case RS_PY_DICT:
		offset = py->layout.dict_used;
		break;
	case RS_PY_SET:
		offset = py->layout.set_used;
		break;
	case RS_PY_BYTES:
	case RS_PY_BYTEARRAY:
	case RS_PY_TUPLE:
	case RS_PY_LIST:
	case RS_PY_DEQUE:
		offset = py->layout.ob_size;
		break;
	default:
		return false;
	}
	*length = rs_py_word(py, object->address + offset);
	return true;
}
