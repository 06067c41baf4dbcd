/* The spots that account for a process's growth, from a census at each of several moments. */
#pragma once

#include "cli/show/growth/census.h"
#include "cli/show/growth/series.h"

/* No byte counts for two causes. It borrows from the censuses. */
struct cause {
	const struct spot *spot;
	char *owner;                            /* the path; "" unless it is retained */
	const char *type;                       /* of what piles up, or "" */
	const struct rootscan_finding *finding; /* that is about it, or NULL */
	const char *moved_from;                 /* an owner that lost as much, or NULL */
	uint64_t bytes_now;
	uint64_t entries_now;
	double bytes;   /* gained from the first moment to the last */
	double entries; /* likewise; 0 if their number does not grow */
};

struct causes {
	RS_ARRAY_OF(struct cause); /* the greatest first, and those that may have moved last */
	uint64_t span_us;          /* 0 if there is no rate */
};

/* Takes up to MOST_MOMENTS, the oldest first. Unless `timed`, only their order counts. */
struct causes causes_find(const struct census *moments, size_t count, bool timed);
void causes_free(struct causes *causes);
