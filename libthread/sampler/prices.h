/* What probes cost on this machine, measured on our own code. */
#pragma once

#include "libthread/sampler/feed.h"

struct rs_prices {
	double emulated_ns; /* a hit */
	double stepped_ns;
	double closing_ns;
};

/* Leaves the feed empty. */
int rs_prices_measure(struct rs_prices *prices, struct rs_feed *feed, struct rs_error *err);
