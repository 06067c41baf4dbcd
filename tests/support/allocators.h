/* The allocators under which the tests of heaps run their targets. */
#pragma once

#include "tests/support/target.h"
#include "tests/support/test.h"

struct allocator {
	const char *name;    /* as a summary gives it */
	const char *preload; /* a library for LD_PRELOAD, or "" */
	const char *suffix;  /* of the targets that are built for it, or "" */
};

/* Runs the tests once under each allocator, and gives the number that failed.
 * ALLOCATOR_ONLY=NAME picks one. */
int run_under_allocators(const char *group, const struct CMUnitTest *tests, size_t count);

const struct allocator *current_allocator(void);

/* Starts tests/targets/NAME with two arguments, under the current allocator. */
struct target *allocator_start(const char *name, const char *first, const char *second);

/* The number in an environment variable that asks for a longer run, or else `quick`. */
unsigned repeats(const char *variable, unsigned quick);
