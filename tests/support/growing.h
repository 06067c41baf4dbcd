/* Giving orders to tests/targets/growing.c and piles.c. */
#pragma once

#include <unistd.h>

#include "tests/support/target.h"
#include "tests/support/test.h"

static inline void order(const struct target *target, char letter)
{
	assert_int_equal(write(target->process->input, (char[]){ letter, '\n' }, 2), 2);
	assert_string_equal(process_read_line(target->process), "ready");
}
