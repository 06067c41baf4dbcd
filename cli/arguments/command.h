/* What a command says of itself. Each has a file in cli/commands/, and a row in table.c there. */
#pragma once

#include "cli/arguments/settings.h"
#include "cli/output/status.h"

#define TARGET_HELP \
	"TARGET is a process's or thread's id, a program's name, a recording or a core.\n"

struct example {
	const char *arguments;
	const char *purpose;
};

enum {
	MAX_OPTION_GROUPS = 4,
	MAX_EXAMPLES = 7
};

struct command {
	const char *name;
	const char *operands; /* a name for each, in brackets if optional; then any needed option */
	const char *summary;  /* part of a line */
	const char *description;                                     /* whole lines */
	const struct option_group *option_groups[MAX_OPTION_GROUPS]; /* beside the general one */
	bool reads_heap; /* so that all memory is captured */
	enum rootscan_purpose purpose;
	struct example examples[MAX_EXAMPLES + 1]; /* ends with an empty one */
	enum exit_status (*run)(void);
};

struct options {
	RS_ARRAY_OF(struct option_spec);
};

/* With `command` NULL: whether every command does. */
bool command_takes(const struct command *command, const struct option_group *group);

/* The options of `commands`, which ends with NULL, in the order of the help: a group comes with the
 * last command that takes it. */
struct options options_of(const struct command *const *commands);
void options_free(struct options *options);
