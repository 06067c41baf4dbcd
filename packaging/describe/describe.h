/* Writers of the parts that follow from the tables in cli/ and protocol/. Each writes to stdout,
 * and takes the options of all commands. */
#pragma once

#include <stdio.h>

#include "cli/commands/table.h"

void describe_manual(const struct options *options);
void describe_bash(const struct options *options);
void describe_zsh(const struct options *options);
void describe_fish(const struct options *options);
void describe_options(const struct options *options);
void describe_records(const struct options *options);
void describe_messages(const struct options *options);

/* The line "For a, b.", with the markup `open` and `close` around each command of the group. */
static inline void put_takers(const struct option_group *group, const char *open, const char *close)
{
	const char *before = "For";

	for (const struct command *const *command = all_commands; *command; command++) {
		if (command_takes(*command, group)) {
			printf("%s %s%s%s", before, open, (*command)->name, close);
			before = ",";
		}
	}
	puts(".");
}
