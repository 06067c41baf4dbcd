/* What CPython can put around its allocators: the debug hooks of `-X dev` and PYTHONMALLOC=debug,
 * and tracemalloc. */
#pragma once

#include "libheap/runtimes/runtime.h"

#define RS_PY_DEBUG_HEADER UINT64_C(16)

/* .assume.python-debug-header: the size, a letter for the domain, and seven bytes of 0xfd. */
static inline bool rs_py_has_debug_header(const struct rs_heap *heap, uint64_t address)
{
	uint64_t guard = rs_heap_word(heap, address + RS_WORD);
	char domain = (char)guard;

	return guard >> 8 == UINT64_C(0xfdfdfdfdfdfdfd) &&
	       (domain == 'o' || domain == 'm' || domain == 'r');
}

/* The address that the program was given for the block at `start`: look for an object from there.
 * A request too large for pymalloc passes the debug hooks twice. */
static inline uint64_t rs_py_unwrap(const struct rs_heap *heap, uint64_t start)
{
	for (int pass = 0; pass < 2 && rs_py_has_debug_header(heap, start); pass++)
		start += RS_PY_DEBUG_HEADER;
	return start;
}

/* Once the objects have their origins. Gives other blocks theirs, after a debug header; and mutes
 * the addresses by which tracemalloc knows every block. */
int rs_py_read_wrappers(struct rs_heap *heap);
