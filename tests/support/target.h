/* The programs of tests/targets/, and the facts that they print (see target.h there). */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "tests/support/process.h"

/* A line such as "root TID 0xVALUE" or "leak 0xADDRESS SIZE". Absent numbers are 0. */
struct fact {
	const char *kind;
	uint64_t first;
	uint64_t second;
};

struct target {
	struct process *process;
	pid_t pid;
	const char *pid_text; /* for command lines */
	struct {
		RS_ARRAY_OF(struct fact);
	} facts;
};

/* Starts tests/targets/NAME, with NAME.so as its argument if there is one, and waits until it is
 * ready. Skips the test if the target says so. */
struct target *target_start(const char *name);

/* The same for any command that behaves like a target. */
struct target *target_start_command(const char *const argv[]);

/* The first fact of this kind, which must exist. */
const struct fact *target_fact(const struct target *target, const char *kind);

/* Lets the target end, and asserts that it found itself unharmed. */
void target_finish(struct target *target);
