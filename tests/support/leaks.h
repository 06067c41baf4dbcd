/* Verdicts against the facts that a target declares. */
#pragma once

#include "tests/support/answer.h"
#include "tests/support/target.h"

/* Every declared block is there with its verdict, and nothing else is lost. */
void assert_declared_leaks(const struct answer *answer, const struct target *target);

/* For a heap that cannot be walked whole: an incomplete answer may miss leaks, but invent none. */
void assert_no_false_leak(const struct answer *answer, const struct target *target);

/* The target's heap gives a gap of this code alone, and no false leak. Ends the target. */
const struct rootscan_note *assert_damaged(struct target *target, const char *code);

/* Each root of tests/targets/root_sources.c has the source that its fact names. Gives them all. */
const struct answer *assert_declared_sources(const struct target *target);

/* A check for leaks fails as unsupported, with `cause` in its message. Ends the target. */
void assert_refused(struct target *target, const char *cause);

/* Scans a target that prints a line and then reads how many instructions to run, until it ends. */
void assert_no_step_shows_a_leak(struct target *target, unsigned stride);

/* Records the target, finishes it, and checks the file. */
void assert_recording_has_leaks(struct target *target, uint64_t leaked_blocks);
