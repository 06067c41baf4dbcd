/* A thread's seccomp filters, and what they would do to a system call. They are untrusted. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "base/array.h"

/* The programs end to end, each behind a heading whose `k` is its length. */
struct rs_filters {
	RS_ARRAY_OF(struct sock_filter);
};

enum {
	RS_FILTERS_MOST = 1 << 16 /* instructions and headings: twice what the kernel allows */
};

/* The action, without its data, that the kernel would take. A program that it would not have loaded
 * kills. No instruction runs twice. */
uint32_t rs_filters_judge(const struct rs_filters *filters, const struct seccomp_data *call);

/* Whether the call is made as if there were no filter. */
static inline bool rs_filters_pass(uint32_t action)
{
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}
