/* The commands. To add one, give it a file, declare it here and list it in command.c. */
#pragma once

#include "cli/arguments/settings.h"
#include "cli/output/status.h"

#define TARGET_HELP "TARGET is the id of a process or thread, a recording, or a core file.\n"

struct example {
	const char *arguments;
	const char *purpose;
};

struct command {
	const char *name;
	const char *operands; /* their names, for the help and for errors */
	size_t min_operands;
	size_t max_operands;
	const char *summary;            /* part of a line */
	const char *description;        /* whole lines */
	unsigned option_groups;         /* of enum option_group, beside OPTIONS_GENERAL */
	bool reads_heap;                /* so that all memory is captured */
	const struct example *examples; /* ends with an empty one */
	enum exit_status (*run)(const struct settings *settings);
};

extern const struct command leaks_command;
extern const struct command heap_command;
extern const struct command why_command;
extern const struct command threads_command;
extern const struct command roots_command;
extern const struct command gcinfo_command;
extern const struct command record_command;
extern const struct command diff_command;
extern const struct command watch_command;
extern const struct command replay_command;
extern const struct command doctor_command;

/* Ends with NULL. */
extern const struct command *const commands[];

const struct command *command_named(const char *name);
