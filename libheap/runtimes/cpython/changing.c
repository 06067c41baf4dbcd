/* A container's length changes before or after its items do: a dict that grows has none until its
 * old table is freed. Meanwhile the thread has the container or its buffer at hand. */
#include "libheap/runtimes/cpython/changing.h"

#include "libheap/allocators/busy.h"
#include "libheap/runtimes/cpython/visitor.h"
#include "libheap/runtimes/runtime.h"

static void unmute(const struct rs_py *py, struct rs_range range)
{
	for (uint64_t slot = range.start; slot < range.end; slot += RS_WORD)
		rs_heap_unmute(py->heap, slot);
}

static bool unmute_buffer(void *context, const struct rs_py_reference *reference)
{
	if (reference->hold == RS_PY_BUFFER)
		unmute(context, reference->buffer);
	return true;
}

static void unmute_block(const struct rs_py *py, struct rs_range block)
{
	struct rs_py_object object;

	if (!rs_py_object_in(py, block, &object)) {
		unmute(py, block);
		return;
	}
	enum rs_py_kind kind = object.type->kind;

	if (kind == RS_PY_LIST || kind == RS_PY_DICT || kind == RS_PY_SET || kind == RS_PY_DEQUE)
		rs_py_visit(py, &object, unmute_buffer, (void *)py);
}

static int compare_words(const void *left, const void *right)
{
	return rs_compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

int rs_py_unmute_changing(const struct rs_py *py)
{
	RS_AUTO_FREE struct rs_addresses words = { 0 };
	int busy = rs_heap_busy_threads(py->heap, NULL, &words);
	struct rs_range block = { 0 };

	rs_array_sort(&words, compare_words);
	for (size_t i = 0; i < words.count; i++) {
		uint64_t start = rs_blocks_find(&py->heap->blocks, words.at[i]);

		if (start > block.start)
			unmute_block(py, block = rs_py_block(py, start));
	}
	return busy < 0 ? busy : RS_OK;
}
