#include "base/pool.h"

#include <sys/mman.h>

enum {
	MOST_DOUBLINGS = 8
};

static bool reserve(struct rs_pool *pool)
{
	size_t size = 2 * RS_POOL_PIECE << rs_min(pool->reserved.count, MOST_DOUBLINGS);

	if (!rs_array_reserve(&pool->reserved, pool->reserved.count + 1))
		return false;
	uint8_t *base = mmap(NULL, size + RS_POOL_PIECE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (base == MAP_FAILED)
		return false;
	pool->reserved.at[pool->reserved.count++] =
		(struct rs_range){ (uintptr_t)base, (uintptr_t)base + size + RS_POOL_PIECE };
	madvise(base, size + RS_POOL_PIECE, pool->huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	pool->next = base + (-(uintptr_t)base & (RS_POOL_PIECE - 1));
	pool->left = size;
	return true;
}

void *rs_pool_take(struct rs_pool *pool, size_t size)
{
	if (size > pool->left && !reserve(pool))
		return NULL;
	pool->next += size;
	pool->left -= size;
	return pool->next - size;
}

void rs_pool_free(struct rs_pool *pool)
{
	for (size_t i = 0; i < pool->reserved.count; i++)
		munmap((void *)(uintptr_t)pool->reserved.at[i].start,
		       rs_range_size(pool->reserved.at[i]));
	rs_ranges_free(&pool->reserved);
	pool->left = 0;
}
