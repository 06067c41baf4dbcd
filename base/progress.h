/* Telling someone how far long work has come. */
#pragma once

#include <stdint.h>

#include "base/clock.h"

struct rs_progress {
	void (*tell)(void *context, const char *phase, uint64_t done, uint64_t total); /* or NULL */
	void *context;
	uint64_t last_us; /* start it at the present, so that short work stays silent */
};

/* Passes on at most ten reports a second. */
static inline void rs_progress_report(struct rs_progress *progress, const char *phase,
				      uint64_t done, uint64_t total)
{
	if (!progress || !progress->tell || rs_now_us() - progress->last_us < RS_SECOND / 10)
		return;
	progress->last_us = rs_now_us();
	progress->tell(progress->context, phase, done, total);
}
