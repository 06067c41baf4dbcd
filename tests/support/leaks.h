/* Verdicts against the facts that a target declares. */
#pragma once

#include "tests/support/answer.h"
#include "tests/support/target.h"

/* An incomplete answer may lack blocks, but may not accuse any. */
void assert_declared_leaks(const struct answer *answer, const struct target *target);

/* Each root of tests/targets/root_sources.c has the source that its fact names. Gives them all. */
const struct answer *assert_declared_sources(const struct target *target);

/* A check for leaks fails as unsupported, with `cause` in its message. Ends the target. */
void assert_refused(struct target *target, const char *cause);

/* Scans a target that prints a line and then reads how many instructions to run, until it ends. */
void assert_no_step_shows_a_leak(struct target *target, unsigned stride);

/* Records the target, finishes it, and checks the file. */
void assert_recording_has_leaks(struct target *target, uint64_t leaked_blocks);
