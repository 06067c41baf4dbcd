#include "tests/support/allocators.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "tests/support/files.h"

static const struct allocator allocators[] = {
	{ "glibc", "", "" },
	{ "jemalloc", "libjemalloc.so.2", "" },
	{ "tcmalloc", "libtcmalloc_minimal.so.4", "" },
	{ "mimalloc", "libmimalloc.so.2", "" },
	{ "musl", "", "_musl" },
	{ "musl", "", "_musl_static" },
};

static const struct allocator *current = allocators;

int run_under_allocators(const char *group, const struct CMUnitTest *tests, size_t count)
{
	const char *only = getenv("ALLOCATOR_ONLY");
	bool known = false;
	int failed = 0;

	for (size_t i = 0; i < RS_COUNT(allocators); i++) {
		char name[64];

		current = &allocators[i];
		if (only && strcmp(only, current->name) != 0)
			continue;
		known = true;
		snprintf(name, sizeof name, "%s under %s", group, current->name);
		failed += _cmocka_run_group_tests(name, tests, count, NULL, NULL);
	}
	if (!known)
		print_error("ALLOCATOR_ONLY=%s names no allocator\n", only);
	return failed + !known;
}

const struct allocator *current_allocator(void)
{
	return current;
}

struct target *allocator_start(const char *name, const char *first, const char *second)
{
	return target_start_command(ARGV("env", format("LD_PRELOAD=%s", current->preload),
					 target_path(format("%s%s", name, current->suffix)), first,
					 second));
}

unsigned repeats(const char *variable, unsigned quick)
{
	const char *text = getenv(variable);
	char *end = NULL;
	unsigned long count = text ? strtoul(text, &end, 10) : quick;

	if (count == 0 || count > INT32_MAX || (end && *end))
		fail_msg("%s must be a positive number", variable);
	return (unsigned)count;
}
