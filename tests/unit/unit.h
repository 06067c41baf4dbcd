/* For unit tests: seeded chance, so that a failed property test fails again, and errors. */
#pragma once

#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "tests/support/test.h"

/* One of the arguments, by chance. */
#define random_of(...)       \
	((const uint64_t[]){ \
		__VA_ARGS__ })[random_below(RS_COUNT(((const uint64_t[]){ __VA_ARGS__ })))]

/* SplitMix64. */
static inline uint64_t random_word(void)
{
	static uint64_t state;
	uint64_t word = state += UINT64_C(0x9e3779b97f4a7c15);

	word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
	return word ^ word >> 31;
}

static inline uint64_t random_below(uint64_t bound)
{
	return bound ? random_word() % bound : 0;
}

static inline void assert_failure(int status, const struct rs_error *err, enum rs_status code,
				  const char *words)
{
	assert_int_equal(status, code);
	assert_int_equal(err->code, code);
	assert_contains(err->message, words);
}
