#include "libheap/runtimes/runtime.h"

#include <stdarg.h>
#include <stdio.h>

int rs_heap_refuse_runtime(struct rs_heap *heap, bool busy, const char *why, ...)
{
	va_list arguments;

	va_start(arguments, why);
	vsnprintf(heap->err->message, sizeof heap->err->message, why, arguments);
	va_end(arguments);
	return heap->err->code = busy ? RS_EBUSY : RS_EUNSUPPORTED;
}

void rs_heap_displace(struct rs_heap *heap, struct rs_range range)
{
	uint64_t first = rs_blocks_find(&heap->blocks, range.start);

	if (first != 0)
		rs_blocks_remove(&heap->blocks, first);
	rs_heap_forget(heap, range);
}

int rs_heap_set_origin(struct rs_heap *heap, uint64_t address)
{
	return rs_blocks_set_origin(&heap->blocks, address) ? RS_OK : rs_fail_memory(heap->err);
}

int rs_heap_mute(struct rs_heap *heap, struct rs_range range)
{
	if (rs_range_size(range) >= RS_TILE && !rs_heap_is_mapped(heap, range))
		return RS_OK;
	return rs_blocks_mute(&heap->blocks, range) ? RS_OK : rs_fail_memory(heap->err);
}

int rs_heap_tie(struct rs_heap *heap, uint64_t keeper, uint64_t kept)
{
	struct rs_disguised tie = { .slot = keeper, .word = kept, .target = kept, .tie = true };

	return rs_array_push(&heap->disguised, tie) ? RS_OK : rs_fail_memory(heap->err);
}
