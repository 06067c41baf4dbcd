/* Recognising objects, once rs_py_read_objects() has run. */
#pragma once

#include "libheap/runtimes/cpython/types.h"
#include "libheap/runtimes/cpython/wrappers.h"

struct rs_py_object {
	uint64_t address; /* its id() */
	const struct rs_py_type *type;
	struct rs_range block; /* for a static object, its own bytes */
	uint64_t count;        /* of references; means nothing if it is immortal */
	bool immortal;         /* as every static object is */
	bool deferred;         /* free-threaded: frames hold it without counting */
};

/* rs_blocks_range() for the start of a block, but quick for a small one. */
static inline struct rs_range rs_py_block(const struct rs_py *py, uint64_t start)
{
	const struct rs_blocks *blocks = &py->heap->blocks;
	uint64_t size = rs_tile_small_size(rs_blocks_tile(blocks, start), start);

	return size ? (struct rs_range){ start, start + size } : rs_blocks_range(blocks, start);
}

/* The live object in a block of the heap. False if it is a raw buffer, or its object has died. */
bool rs_py_object_in(const struct rs_py *py, struct rs_range block, struct rs_py_object *object);
/* The live object whose id() is `address`, in a block or static. Any word may be given. */
bool rs_py_object_at(const struct rs_py *py, uint64_t address, struct rs_py_object *object);

/* As len(), for str, bytes, bytearray and the built-in containers; false for the rest. */
bool rs_py_length(const struct rs_py *py, const struct rs_py_object *object, uint64_t *length);

/* ---- For those that find the objects ---- */

/* Reads `count`, `immortal` and `deferred` at `address`. False if those of a live object cannot be
 * so. */
bool rs_py_read_count(const struct rs_py *py, struct rs_py_object *object);
/* Sets `address`, `type` and `block` if the block has an object's header, live or not. */
bool rs_py_header_in(const struct rs_py *py, struct rs_range block, struct rs_py_object *object);

#define RS_PY_LARGEST_PREHEADER (4 * RS_WORD)
