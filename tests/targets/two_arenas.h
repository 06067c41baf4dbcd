/* A target that does the same in the main arena and in a thread's. */
#pragma once

#include "target.h"

/* `thread` is 0 or 1. */
STEP void setup(int thread);

static void *worker(void *arg)
{
	setup(1);
	park();
	return arg;
}

INLINE void ready_in_two_arenas(void)
{
	spawn(worker);
	setup(0);
	ready();
}
