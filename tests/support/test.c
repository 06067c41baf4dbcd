#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"

enum {
	HUNG_AFTER_S = 120
};

struct deferred {
	void (*release)(void *);
	void *object;
};

static struct {
	RS_ARRAY_OF(struct deferred);
} pending;

int set_up(void **state)
{
	(void)state;
	alarm(HUNG_AFTER_S);
	return 0;
}

int clean_up(void **state)
{
	(void)state;
	while (pending.count) {
		struct deferred last = pending.at[--pending.count];

		last.release(last.object);
	}
	rs_array_free(&pending);
	alarm(0);
	return 0;
}

void *defer(void (*release)(void *), void *object)
{
	assert_non_null(object);
	assert_true(rs_array_push(&pending, (struct deferred){ release, object }));
	return object;
}

void *allocate(size_t size)
{
	return defer(free, calloc(1, size ? size : 1));
}

char *format(const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	int length = vasprintf(&text, pattern, arguments);

	va_end(arguments);
	assert_true(length >= 0);
	return defer(free, text);
}

void wait_a_little(uint64_t since_us, const char *condition)
{
	if (rs_now_us() - since_us > PATIENCE_US)
		fail_msg("waited in vain for: %s", condition);
	usleep(RS_MILLISECOND);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
	if (text && strstr(text, part))
		return;
	print_error("\"%s\" is not in: %s\n", part, text ? text : "NULL");
	_fail(file, line);
}
