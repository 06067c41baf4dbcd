/* Bringing memory into the cache ahead of its use. */
#pragma once

#define RS_CACHE_LINE 64

/* Any address may be given. Not __builtin_prefetch: gcc takes a function that does nothing else for
 * one without effect, and drops its calls. */
static inline void rs_prefetch(const void *address)
{
	__asm__ volatile("prefetcht0 %a0" : : "p"(address));
}
