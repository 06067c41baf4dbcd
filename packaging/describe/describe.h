/* Writers of the parts that follow from cli/'s tables. Each writes to stdout. */
#pragma once

#include "cli/arguments/command.h"
#include "cli/arguments/options.h"

void describe_manual(void);
void describe_bash(void);
void describe_zsh(void);
void describe_fish(void);

static inline bool takes(const struct command *command, const struct option_spec *option)
{
	return option->group & (OPTIONS_GENERAL | command->option_groups);
}
