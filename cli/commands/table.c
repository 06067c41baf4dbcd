#include "cli/arguments/command.h"

#include <strings.h>

const struct command *const commands[] = { &leaks_command,   &heap_command,   &why_command,
					   &threads_command, &roots_command,  &gcinfo_command,
					   &record_command,  &replay_command, &diff_command,
					   &watch_command,   &doctor_command, NULL };

const struct command *command_named(const char *name)
{
	const struct command *const *command = commands;

	while (*command && strcasecmp((*command)->name, name) != 0)
		command++;
	return *command;
}
