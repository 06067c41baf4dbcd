/* The processes that /proc shows us. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "cli/output/status.h"

enum {
	KERNELS_LENGTH = 15 /* of a name */
};

struct listed_process {
	pid_t pid;
	pid_t parent;
	uint64_t started; /* tells it from a later one with its id */
	char name[64];
};

struct process_list {
	RS_ARRAY_OF(struct listed_process); /* by id */
};

/* Without the kernel's threads, zombies, ourselves and our daemons. It reports its own failure. */
enum exit_status processes_list(struct process_list *list);
/* The order of a list, for qsort(). */
int processes_by_id(const void *left, const void *right);
/* NULL if it is not there. */
const struct listed_process *processes_find(const struct process_list *list, pid_t pid);
/* A process counts as its own descendant. */
bool process_descends(const struct process_list *list, const struct listed_process *process,
		      pid_t ancestor);
bool process_runs(const struct listed_process *process);

/* The caller frees these texts. They are empty if we may not read them. */

/* The first 64 KiB. */
char *process_file(pid_t pid, const char *name);
char *process_program(pid_t pid);
/* A name that the kernel has cut short is completed from its words or its program. */
char *process_whole_name(const struct listed_process *process);
/* Its words, joined by spaces; or else its name. */
char *process_command(const struct listed_process *process);
