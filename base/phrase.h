/* Figures as people read them. */
#pragma once

#include <stdint.h>

/* A figure in words, for a "%s". A call's `.text` lasts until the end of its statement. */
struct phrase {
	char text[64];
};

struct phrase as_time(uint64_t since_1970_us);            /* 2025-01-31 23:59:59, in local time */
struct phrase as_size(uint64_t bytes);                    /* 1.5 MiB */
struct phrase as_duration(uint64_t microseconds);         /* 1.5 ms */
struct phrase as_number(uint64_t number);                 /* 1,500 */
struct phrase as_count(uint64_t count, const char *noun); /* 1 root, 1,500 roots */
