/* Monotonic time in microseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define RS_MILLISECOND UINT64_C(1000)
#define RS_SECOND UINT64_C(1000000)

static inline uint64_t rs_clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * RS_SECOND + (uint64_t)now.tv_nsec / 1000;
}

static inline uint64_t rs_now_us(void)
{
	return rs_clock_us(CLOCK_MONOTONIC);
}

/* Since 1970; not for measuring. */
static inline uint64_t rs_calendar_us(void)
{
	return rs_clock_us(CLOCK_REALTIME);
}

static inline struct timespec rs_timespec(uint64_t us)
{
	return (struct timespec){ .tv_sec = (time_t)(us / RS_SECOND),
				  .tv_nsec = (long)(us % RS_SECOND * 1000) };
}
