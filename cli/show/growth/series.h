/* One figure at several moments, and whether it grows or only moves about. */
#pragma once

#include <stddef.h>

enum {
	MOST_MOMENTS = 24,
	FEWEST_SURE_MOMENTS = 6 /* with fewer, noise often looks like growth */
};

struct series {
	size_t count;
	double time[MOST_MOMENTS]; /* ascending */
	double value[MOST_MOMENTS];
};

/* Per unit of time; 0 unless the figure grows, and goes on growing in the later half. */
double series_growth(const struct series *series);
