/* --help, made from the tables of commands and options. */
#pragma once

#include "cli/arguments/command.h"

void help_overview(const struct command *const *commands);
void help_command(const struct command *command);
