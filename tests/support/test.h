/* cmocka, and clean-up that also runs after a failed assertion. Every helper in this folder fails
 * the current test instead of returning an error, and what it gives lasts until the test ends. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"

/* Lists a test that uses these helpers, in place of cmocka_unit_test. */
#define live_test(test) cmocka_unit_test_setup_teardown(test, set_up, clean_up)

/* The same for one of several runs of a test, which finds `state` in `*state`. */
#define live_test_with(name, test, state)                     \
	{                                                     \
		name, test, set_up, clean_up, (void *)(state) \
	}

/* A NULL-terminated argument list. */
#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

#define PATIENCE_US (20 * RS_SECOND)

/* Polls until `condition` holds. */
#define await(condition)                                  \
	for (uint64_t since = rs_now_us(); !(condition);) \
	wait_a_little(since, #condition)

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

int set_up(void **state);
int clean_up(void **state);

/* Has clean_up call `release(object)`, the latest first. Returns `object`, which is not NULL. */
void *defer(void (*release)(void *), void *object);

/* Zeroed memory. */
void *allocate(size_t size);
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

void wait_a_little(uint64_t since_us, const char *condition);
void check_contains(const char *text, const char *part, const char *file, int line);
