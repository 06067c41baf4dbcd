/* What a process runs, as far as /proc and a search for names tell. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "libimage/mapping.h"

enum {
	RS_COMMAND_SIZE = 1024
};

struct rs_program {
	char path[PATH_MAX / 4];       /* empty if it cannot be read */
	char command[RS_COMMAND_SIZE]; /* its words, joined by spaces; ends in "..." if cut */
	size_t first_word;             /* the length of that */
};

/* `tid` is any live thread of the process. */
void rs_program_read(struct rs_program *program, pid_t tid);

/* Whether the shell pattern matches the path or the first word, or what follows a slash in one. */
bool rs_program_matches(const struct rs_program *program, const char *pattern);

/* Whether all the code that the process has mapped from files came with the system. */
bool rs_program_is_systems(pid_t tid);

/* A process is of the last kind of which it has had any code. */
enum rs_code_kind {
	RS_CODE_SYSTEMS,
	RS_CODE_HOST, /* the system's, and it can load plugins */
	RS_CODE_USERS
};

/* Of a process that has just executed its program. */
enum rs_code_kind rs_program_code(pid_t pid);
/* Of an open file, of which the thread is about to map the part `code`. */
enum rs_code_kind rs_program_library_code(pid_t tid, int fd, struct rs_range code);

enum rs_ptrace_use {
	RS_PTRACE_UNUSED,
	RS_PTRACE_ON_OTHERS, /* a debugger */
	RS_PTRACE_ON_ITSELF  /* a sanitizer */
};

/* Of a process that has just executed its program. */
enum rs_ptrace_use rs_program_ptrace_use(pid_t pid);

/* Whether the file that `pid` names at `address` would give it rights. Fills `program` if so. */
bool rs_program_gives_rights(struct rs_program *program, pid_t pid, uint64_t address);
