/* The input edits words of a captured CPython, the one that PYTHON names: of its states, of its
 * pools, and of the first few instances of each type with their buffers. Run it in the checkout. */
#include "libheap/runtimes/cpython/visitor.h"
#include "libheap/runtimes/read.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/specimen.h"

enum {
	INSTANCES = 3,
	WORDS_OF_A_BLOCK = 128,
	WORDS_OF_A_STATE = 2048,
	POOL_HEADER_WORDS = 6,
};

static struct specimen specimen;

static void add_block(struct rs_range block)
{
	specimen_add_sites(&specimen, block.start,
			   rs_min(rs_range_size(block) / RS_WORD, WORDS_OF_A_BLOCK));
}

static bool add_buffer(void *context, const struct rs_py_reference *reference)
{
	(void)context;
	if (reference->hold == RS_PY_BUFFER)
		add_block(reference->buffer);
	return true;
}

static void add_instances(const struct rs_py *py)
{
	RS_AUTO_FREE size_t *seen = calloc(py->types.count, sizeof *seen);
	struct rs_block_walk walk = { .blocks = &py->heap->blocks };
	struct rs_py_object object;

	require(seen);
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		if (!rs_py_object_in(py, rs_py_block(py, start), &object) ||
		    seen[object.type->index]++ >= INSTANCES)
			continue;
		add_block(object.block);
		rs_py_visit(py, &object, add_buffer, NULL);
		if (seen[object.type->index] == 1) {
			specimen_add_sites(&specimen, object.type->address,
					   py->layout.type_size / RS_WORD);
			specimen_add_sites(&specimen, rs_align_down(start, 4 * RS_PAGE),
					   POOL_HEADER_WORDS);
		}
	}
}

void fuzz_prepare(void)
{
	const char *python = getenv("PYTHON") ? getenv("PYTHON") : "/usr/bin/python3";
	RS_CLEANUP(rs_heap_free) struct rs_heap heap = { 0 };
	struct rs_error err;

	specimen_capture(&specimen,
			 (const char *[]){ python, "-S", "tests/targets/python/objects.py",
					   "/dev/null", NULL },
			 NULL);
	require(rs_heap_read(&heap, &specimen.subject, &err) == RS_OK && heap.runtime_state);
	const struct rs_py *py = heap.runtime_state;

	specimen_add_sites(&specimen, py->runtime, WORDS_OF_A_BLOCK);
	specimen_add_sites(&specimen, py->interpreters.at->state.start, WORDS_OF_A_STATE);
	specimen_add_sites(&specimen, py->threads.at->state, WORDS_OF_A_BLOCK);
	add_instances(py);
	specimen_add_seeds(0);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	specimen_check(&specimen, 1, data, size);
}
