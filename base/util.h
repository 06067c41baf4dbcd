/* Small helpers for arithmetic, scopes and names. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Ties a release to the end of a variable's scope. */
#define RS_CLEANUP(release) __attribute__((cleanup(release)))
#define RS_AUTO_CLOSE RS_CLEANUP(rs_close)
#define RS_AUTO_FREE RS_CLEANUP(rs_free_pointee)

#define RS_KIB UINT64_C(1024)
#define RS_MIB (1024 * RS_KIB)
#define RS_GIB (1024 * RS_MIB)

static inline void rs_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void rs_free_pointee(void *pointer)
{
	free(*(void **)pointer);
}

static inline uint64_t rs_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t rs_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* Negative, zero or positive, as qsort wants it. */
static inline int rs_compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static inline int rs_compare_words(const void *left, const void *right)
{
	return rs_compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* For rs_array_bisect(). */
static inline bool rs_word_precedes(const void *item, uint64_t word)
{
	return *(const uint64_t *)item < word;
}

/* `alignment` is a power of two. */
static inline uint64_t rs_align_down(uint64_t value, uint64_t alignment)
{
	return value & ~(alignment - 1);
}

static inline uint64_t rs_align_up(uint64_t value, uint64_t alignment)
{
	return rs_align_down(value + alignment - 1, alignment);
}

/* Whether `text` begins with any of the prefixes. */
#define RS_BEGINS(text, ...) rs_begins(text, (const char *const[]){ __VA_ARGS__, NULL })

static inline bool rs_begins(const char *text, const char *const *prefixes)
{
	while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
		prefixes++;
	return *prefixes != NULL;
}
