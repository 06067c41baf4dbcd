/* Bringing memory into the cache ahead of its use. */
#pragma once

#define RS_CACHE_LINE 64

/* Any address may be given. Without the empty statement, gcc takes a function that only prefetches
 * for one without effect, and drops its calls. */
static inline void rs_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}
