#include "base/array.h"

#include <string.h>

#include "base/util.h"

bool rs_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t room = rs_max(wanted, rs_max(8, *capacity * 2));
	void *block;

	memcpy(&block, items, sizeof block);
	block = reallocarray(block, room, item_size);
	if (!block)
		return false;
	memcpy(items, &block, sizeof block);
	*capacity = room;
	return true;
}
