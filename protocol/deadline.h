/* Waiting for one descriptor, for a time that signals neither shorten nor lengthen. */
#pragma once

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/util.h"

#define RS_NO_DEADLINE UINT64_MAX

/* A negative timeout never ends. */
static inline uint64_t rs_deadline_after(int timeout_ms)
{
	return timeout_ms < 0 ? RS_NO_DEADLINE
			      : rs_now_us() + (uint64_t)timeout_ms * RS_MILLISECOND;
}

static inline int rs_timeout_until(uint64_t deadline)
{
	if (deadline == RS_NO_DEADLINE)
		return -1;
	uint64_t left = deadline - rs_min(deadline, rs_now_us());

	return (int)((left + RS_MILLISECOND - 1) / RS_MILLISECOND);
}

/* 1 if ready, 0 at the deadline, or -1 with errno. */
static inline int rs_poll_until(int fd, short events, uint64_t deadline)
{
	struct pollfd wanted = { .fd = fd, .events = events };
	int ready;

	do
		ready = poll(&wanted, 1, rs_timeout_until(deadline));
	while (ready < 0 && errno == EINTR);
	return ready;
}
