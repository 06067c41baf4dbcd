/* From the command line to the settings. Options may stand anywhere before "--". */
#pragma once

#include "cli/arguments/settings.h"
#include "cli/output/status.h"

/* On success, `settings` names a command with its operands, or asks for the help or the version.
 * Release it in either case. */
enum exit_status arguments_parse(int argc, char **argv, struct settings *settings);
void arguments_release(struct settings *settings);
