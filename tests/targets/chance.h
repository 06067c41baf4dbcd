/* Seeded chance for targets. */
#pragma once
#include <stdint.h>

/* The state stays below 2^32, so that it never looks like a pointer. It must not be 0. */
static inline uint32_t below(uint32_t *state, uint32_t bound)
{
	*state ^= *state << 13;
	*state ^= *state >> 17;
	*state ^= *state << 5;
	return (uint32_t)((uint64_t)*state * bound >> 32);
}

static inline uint32_t seeded(uint32_t seed)
{
	return seed * 2654435761U | 1;
}
