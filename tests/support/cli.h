/* Running the rootscan command as a user does. */
#pragma once

#include "tests/support/json_lines.h"
#include "tests/support/process.h"

enum {
	LEAKS = 1,
	USAGE = 2,
	FAILED = 3,
	INCOMPLETE = 4
};

/* Above any kernel's pid_max. */
#define NO_PID "2147483647"
#define ESCAPE "\033"

/* Runs a shell line in which `rootscan` is this build's. */
struct outcome shell(const char *line);
/* With a private daemon, so that one installed on the machine plays no part. */
struct outcome rootscan(const char *arguments);

/* The stdout of a run that must have ended with this status, or with 0, and no message. */
char *output_with(int status, struct outcome outcome);
char *output(struct outcome outcome);

/* The records of a run with --json, which must succeed. */
json_t *report(const char *arguments);
size_t count_of(const json_t *records, const char *type);
json_t *first_of(const json_t *records, const char *type);

/* One line on stderr, with the cause, a semicolon and the fix. */
void assert_failure(struct outcome outcome, int status, const char *cause);

struct terminal {
	int master;
	const char *path;
};

const struct terminal *terminal_open(void);
/* What has been written to it, up to and with `end`. */
char *terminal_read(const struct terminal *terminal, const char *end);
