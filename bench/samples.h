/* Repeated measurements of one thing. */
#pragma once

#include "base/util.h"

enum {
	MOST_SAMPLES = 11
};

struct samples {
	uint64_t at[MOST_SAMPLES];
	size_t count;
};

/* Keeps them sorted. */
static inline void samples_add(struct samples *samples, uint64_t value)
{
	if (samples->count == MOST_SAMPLES)
		abort();
	size_t place = samples->count++;

	for (; place > 0 && samples->at[place - 1] > value; place--)
		samples->at[place] = samples->at[place - 1];
	samples->at[place] = value;
}

static inline double samples_median(const struct samples *samples)
{
	uint64_t sum = samples->at[(samples->count - 1) / 2] + samples->at[samples->count / 2];

	return (double)sum / 2;
}

static inline double samples_ratio(const struct samples *a, const struct samples *b)
{
	return samples_median(a) / samples_median(b);
}
