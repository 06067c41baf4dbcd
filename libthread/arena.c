#include "libthread/arena.h"

#include <sys/mman.h>

#include "arch/arch.h"
#include "base/cache.h"
#include "base/table.h"

static bool start_block(struct rs_arena *arena, size_t size)
{
	size_t room = rs_align_up(size, RS_HUGE_PAGE);
	uint8_t *block = arena->image ? rs_image_allocate(arena->image, room + RS_HUGE_PAGE) : NULL;

	if (!block)
		return false;
	arena->at = block + (-(uintptr_t)block & (RS_HUGE_PAGE - 1));
	arena->left = room;
	if (size >= RS_HUGE_PAGE / 2)
		madvise(arena->at, room, MADV_HUGEPAGE);
	return true;
}

bool rs_arena_prepare(struct rs_arena *arena, size_t size)
{
	if (!start_block(arena, size))
		return false;
	rs_fault_in(arena->at, size);
	return true;
}

uint8_t *rs_arena_take(struct rs_arena *arena, size_t size)
{
	size = rs_align_up(size, RS_CACHE_LINE);
	if (size > arena->left && !start_block(arena, size))
		return NULL;
	arena->at += size;
	arena->left -= size;
	return arena->at - size;
}
