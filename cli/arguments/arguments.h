/* From the command line to the settings. Options may stand anywhere before "--". */
#pragma once

#include "cli/arguments/command.h"

/* On success, the settings name one of `commands` with its operands, or ask for the help or the
 * version. `commands` ends with NULL. */
enum exit_status arguments_parse(int argc, char **argv, const struct command *const *commands);
