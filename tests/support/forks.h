/* Fork snapshots, and what they leave behind. */
#pragma once

#include "tests/support/answer.h"
#include "tests/support/target.h"

#define BY_FORK(capture_flags) \
	OPTIONS(capture, .flags = (capture_flags), .snapshot = ROOTSCAN_SNAPSHOT_FORK)

/* As scan_heap(), asking for a fork. */
const struct answer *scan_heap_by_fork(struct rootscan_client *client, pid_t pid);

/* Of all its threads, zombies too; ended by 0. */
const pid_t *children_of(pid_t pid);
size_t count_children(pid_t pid);

/* Sends the target a byte, and gives its line in reply. */
const char *prompt(const struct target *target, char byte);

/* That it is a copy's, with a note that contains `why`. */
void assert_says_why(const struct answer *answer, const char *why);

/* Skips the test unless the kernel would show us a process's seccomp filters. */
void require_filter_reading(void);
