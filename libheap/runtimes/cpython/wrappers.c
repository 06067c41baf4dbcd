#include "libheap/runtimes/cpython/wrappers.h"

/* .assume.tracemalloc: an entry of its table, whose value is a record that begins with the size. */
enum {
	ENTRY_HASH = 8,
	ENTRY_KEY = 16,
	ENTRY_VALUE = 24,
	HASH_TURN = 4,
};

static bool is_trace(const struct rs_heap *heap, uint64_t entry)
{
	uint64_t key = rs_heap_word(heap, entry + ENTRY_KEY);

	if (key == 0 ||
	    rs_heap_word(heap, entry + ENTRY_HASH) != (key >> HASH_TURN | key << (64 - HASH_TURN)))
		return false;
	const struct rs_blocks *blocks = &heap->blocks;
	uint64_t record = rs_heap_word(heap, entry + ENTRY_VALUE);

	return rs_blocks_find(blocks, record) != 0 &&
	       rs_heap_word(heap, record) <= rs_blocks_size(blocks, rs_blocks_find(blocks, key));
}

int rs_py_read_wrappers(struct rs_heap *heap)
{
	struct rs_block_walk walk = { .blocks = &heap->blocks };
	int status = RS_OK;

	for (uint64_t start; status == RS_OK && (start = rs_block_walk_next(&walk)) != 0;) {
		uint64_t given = rs_py_unwrap(heap, start);

		if (given != start && rs_blocks_origin(&heap->blocks, start) == start)
			status = rs_heap_set_origin(heap, given);
		if (status == RS_OK && is_trace(heap, given))
			status = rs_heap_mute(
				heap, (struct rs_range){ given + ENTRY_HASH, given + ENTRY_VALUE });
	}
	return status;
}
