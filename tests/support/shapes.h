/* Tests of the targets that are built on tests/targets/shapes.h. */
#pragma once

#include "tests/support/target.h"
#include "tests/support/test.h"

struct shape {
	const char *program;
	const char *name;
	const char *preload;
	const char *variable;   /* NAME=VALUE */
	const char *allocators; /* as the summary is to name them */
};

/* Lists a test, whose state is a shape with these members. */
#define SHAPE_TEST(title, test, ...) live_test_with(title, test, (&(struct shape){ __VA_ARGS__ }))

/* The shapes that every such target can take, as a list of ALONE(name) and THREADED(name). */
#define EACH_COMMON_SHAPE(ALONE, THREADED)                                           \
	ALONE("all_sizes"), ALONE("freed"), ALONE("purged"), THREADED("in_threads"), \
		THREADED("forked")

struct target *shape_start(const struct shape *shape);

void shape_gives_declared_verdicts(void **state);
void shape_has_its_damage_located(void **state);
/* For the shape "freed". */
void shape_is_the_same_when_recorded(void **state);
