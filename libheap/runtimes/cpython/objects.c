#include "libheap/runtimes/cpython/objects.h"

#include "libheap/runtimes/cpython/addresses.h"
#include "libheap/runtimes/cpython/free_lists.h"
#include "libheap/runtimes/cpython/postponed.h"
#include "libheap/runtimes/cpython/tables.h"
#include "libheap/runtimes/cpython/visitor.h"
#include "libheap/runtimes/runtime.h"

enum {
	BEING_COLLECTED = 2 /* in the link to the previous object, which is then a count */
};

struct pass {
	struct rs_py *py;
	uint64_t buffers_left;             /* in bytes; true objects share no buffer */
	const struct rs_py_object *object; /* the one at hand */
	int status;
};

static int expose(struct rs_py *py, uint64_t start)
{
	return rs_map_find(&py->impostors, &start, sizeof start) ||
			       rs_map_add(&py->impostors, &start, sizeof start, &start, 0)
		       ? RS_OK
		       : rs_fail_memory(py->heap->err);
}

/* It may have been taken for an object already. Muting it anew undoes that. */
static int take_buffer(struct pass *pass, const struct rs_py_reference *reference)
{
	struct rs_py *py = pass->py;
	struct rs_range buffer = reference->buffer;
	struct rs_py_object seeming;

	if (rs_range_size(buffer) > pass->buffers_left)
		return rs_heap_refuse_runtime(
			py->heap, false,
			"its objects claim the same buffers, as in a damaged heap");
	pass->buffers_left -= rs_range_size(buffer);
	if ((rs_py_object_in(py, buffer, &seeming) && expose(py, buffer.start) < 0) ||
	    (reference->value != buffer.start &&
	     rs_heap_set_origin(py->heap, reference->value) < 0) ||
	    rs_py_note_addresses(py, pass->object, buffer) < 0)
		return py->heap->err->code;
	return rs_heap_mute(py->heap, buffer);
}

/* A module's state may well begin with a small number and a type. */
static int take_state(struct rs_py *py, uint64_t address)
{
	uint64_t start = rs_blocks_find(&py->heap->blocks, address);
	struct rs_py_object seeming;

	if (start == 0 || !rs_py_object_in(py, rs_py_block(py, start), &seeming) ||
	    rs_py_unwrap(py->heap, start) != address)
		return RS_OK;
	for (uint64_t slot = start; slot < seeming.block.end; slot += RS_WORD)
		rs_heap_unmute(py->heap, slot);
	return expose(py, start);
}

static bool unmute(void *context, const struct rs_py_reference *reference)
{
	struct pass *pass = context;

	if (reference->hold <= RS_PY_MAYBE)
		rs_heap_unmute(pass->py->heap, reference->slot);
	if (reference->hold == RS_PY_BUFFER)
		pass->status = take_buffer(pass, reference);
	else if (reference->hold == RS_PY_RAW && pass->object->type->kind == RS_PY_MODULE)
		pass->status = take_state(pass->py, reference->value);
	return pass->status == RS_OK;
}

/* A copy of an object that the collector tracks has the neighbours of the original. */
static bool is_copy(const struct rs_py *py, const struct rs_py_object *object)
{
	uint64_t head = object->address - py->layout.gc_head_size;

	return head != object->address && head >= object->block.start &&
	       (object->type->flags & RS_PY_HAS_GC) && object->type->kind != RS_PY_TYPE &&
	       rs_mirror_word(py->mirror, head) != 0 &&
	       !(rs_mirror_word(py->mirror, head + RS_WORD) & BEING_COLLECTED) &&
	       !rs_py_is_linked(py, head);
}

static int read_block(struct pass *pass, struct rs_range block)
{
	struct rs_py *py = pass->py;
	struct rs_py_object object;

	/* One that is dying, or on an extension's free list, is still held by its address. */
	if (!rs_py_object_in(py, block, &object))
		return rs_py_header_in(py, block, &object) && !rs_py_read_count(py, &object) &&
				       object.address != block.start
			       ? rs_heap_set_origin(py->heap, object.address)
			       : RS_OK;
	if (object.address != block.start && rs_heap_set_origin(py->heap, object.address) < 0)
		return py->heap->err->code;
	if (is_copy(py, &object))
		return expose(py, block.start);
	pass->object = &object;
	pass->status = rs_heap_mute(py->heap, block);
	if (pass->status == RS_OK)
		rs_py_visit(py, &object, unmute, pass);
	pass->object = NULL;
	return pass->status == RS_OK ? rs_py_note_addresses(py, &object, block) : pass->status;
}

static int read_states(struct rs_py *py)
{
	int status = py->layout.free_threaded ? rs_py_read_postponed(py) : RS_OK;

	for (size_t i = 0; status == RS_OK && py->layout.free_threaded && i < py->threads.count;
	     i++)
		status = rs_py_take_free_lists(py, py->threads.at[i].state);
	for (size_t i = 0; status == RS_OK && i < py->interpreters.count; i++) {
		if (!py->layout.free_threaded)
			status = rs_py_take_free_lists(py, py->interpreters.at[i].state.start);
		if (status == RS_OK)
			status = rs_py_read_tables(py, &py->interpreters.at[i]);
	}
	/* A static type is a root, but not of its weak references. */
	for (size_t i = 0; status == RS_OK && i < py->types.count; i++) {
		uint64_t slot = py->types.at[i]->address + py->layout.tp_weaklist;

		status = rs_heap_mute(py->heap, (struct rs_range){ slot, slot + RS_WORD });
	}
	return status;
}

int rs_py_read_objects(struct rs_py *py)
{
	struct rs_heap *heap = py->heap;
	struct pass pass = { .py = py, .buffers_left = 2 * heap->blocks.bytes };
	struct rs_block_walk walk = { .blocks = &heap->blocks };

	if (!rs_py_find_types(py))
		return rs_fail_memory(heap->err);
	int status = read_states(py);

	for (uint64_t start; status == RS_OK && (start = rs_block_walk_next(&walk)) != 0;)
		status = read_block(&pass, rs_py_block(py, start));
	rs_disguises_sort(&heap->numbers);
	return status;
}
