/* A listening daemon that any user can reach, seen from outside: its log and its processes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tests/support/daemon.h"

struct served {
	struct process *supervisor;
	const char *folder; /* which anyone may enter */
	const char *socket_path;
};

/* `configuration` is the text of its file. */
struct served served_start(const char *configuration);
struct rootscan_client *served_connect(const struct served *served);
char *served_log(const struct served *served);

/* The tracer or analyser last started by `parent`, or 0. */
pid_t newest_child(pid_t parent);

/* What the process has open, one a line. */
const char *descriptors_of(pid_t pid);

/* A number in its status file. */
uint64_t status_number(pid_t pid, const char *key, int base);

size_t occurrences(const char *text, const char *part);

/* Skips the test otherwise. */
void require_root(void);

/* Skips the test unless it is root's, and waits until no other uses probes: the kernel closes them
 * one at a time, and sets none meanwhile. Shell tests take the same lock. */
void require_probes(void);

/* `full` if ROOTSCAN_TEST_FULL is set, which also lifts the test's time limit. */
unsigned repetitions(unsigned quick, unsigned full);
