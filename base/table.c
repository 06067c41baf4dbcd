#include "base/table.h"

#include <stdint.h>
#include <sys/mman.h>

#include "base/cache.h"

enum {
	PAGE_SIZE = 4096,
	HUGE_PAGE_SIZE = 2 << 20,
	HEAD = RS_CACHE_LINE /* holds the size, and keeps the items on cache lines */
};

static bool size_for(size_t count, size_t item_size, size_t *size)
{
	return !__builtin_mul_overflow(count, item_size, size) &&
	       !__builtin_add_overflow(*size, HEAD, size);
}

void *rs_table_allocate(size_t count, size_t item_size)
{
	size_t size;

	if (!size_for(count, item_size, &size))
		return NULL;
	size_t *head = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (head == MAP_FAILED)
		return NULL;
	madvise(head, size, MADV_HUGEPAGE);
	*head = size;
	return (uint8_t *)head + HEAD;
}

bool rs_table_resize(void *pointer, size_t count, size_t item_size)
{
	uint8_t **items = pointer;
	size_t *head = (void *)(*items - HEAD);
	size_t size;

	if (!size_for(count, item_size, &size))
		return false;
	/* The kernel keeps whole huge pages aligned when it moves them. */
	if (size > HUGE_PAGE_SIZE && size < SIZE_MAX - HUGE_PAGE_SIZE)
		size += -size % HUGE_PAGE_SIZE;
	head = mremap(head, *head, size, MREMAP_MAYMOVE);
	if (head == MAP_FAILED)
		return false;
	*head = size;
	*items = (uint8_t *)head + HEAD;
	return true;
}

void rs_table_free(void *pointer)
{
	uint8_t **items = pointer;

	if (*items)
		munmap(*items - HEAD, *(size_t *)(void *)(*items - HEAD));
	*items = NULL;
}

void rs_fault_in(void *fresh, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE_SIZE)
		((volatile uint8_t *)fresh)[at] = 0;
}
