/* The programs that a section starts. They die with the driver, and any failure ends it. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A running bench/programs/workload.c. */
struct workload {
	pid_t pid;
	char pid_text[16];
	FILE *input;
	FILE *output;
};

/* The path of a file in the driver's folder, which the caller frees. */
char *beside_driver(const char *name);

/* A program's name that starts with a dot is relative to the driver's folder. */
struct workload workload_start(const char *program, size_t blocks, size_t threads, size_t leaks);
/* Any program that prints a line that begins with "ready", and ends with its input. */
struct workload workload_start_as(const char *const argv[]);
/* Its answer, in microseconds. */
uint64_t workload_ask(const struct workload *workload, const char *question);
void workload_end(struct workload *workload);

/* Any other program that runs until SIGTERM. Its output is dropped. */
pid_t server_start(const char *const argv[]);
void server_end(pid_t pid);

/* Runs a command that must end with this status. Gives its last line, which the caller frees. */
char *run_for_last_line(const char *const argv[], int status);
uint64_t run_for_number(const char *const argv[]);
/* The same for `rootscan --json`. Gives its summary, which is complete; the caller releases it. */
json_t *run_for_summary(const char *const argv[], int status);
uint64_t summary_number(const json_t *summary, const char *name);
