/* All commands, in the order of the help. */
#pragma once

#include "cli/arguments/command.h"

/* Ends with NULL. */
extern const struct command *const all_commands[];
