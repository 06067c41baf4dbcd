/* Child processes. Each leads a process group, which is killed when the test ends. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct process {
	pid_t pid;  /* 0 in the child of process_fork */
	int input;  /* a pipe to its stdin */
	int output; /* a pipe from its stdout */
	bool reaped;
};

/* The child must not use assertions, and ends with _exit. */
struct process *process_fork(void);

/* Looks for `argv[0]` in PATH. */
struct process *process_start(const char *const argv[]);

/* The next line of its stdout without the newline, or NULL at the end. */
char *process_read_line(const struct process *process);

/* Closes its stdin and waits. Gives the exit status, or 128 plus the fatal signal. */
int process_finish(struct process *process);

struct outcome {
	int status; /* as from process_finish */
	char *out;
	char *err;
};

/* Runs a command to its end, with an empty stdin. */
struct outcome run(const char *const argv[]);

/* The stdout of a command that must succeed. */
char *output_of(const char *const argv[]);

/* Skips the test unless `program` is in PATH or in /usr/sbin. Gives its path. */
const char *require_program(const char *program);
