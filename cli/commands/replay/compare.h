/* Comparing an answer with the stored one, both as JSON Lines (docs/guides/recordings.md). */
#pragma once

#include <stdio.h>

#include "cli/commands/replay/result.h"

/* Judges the answer to one question, and gives false if `stored` has none to it. `lack` says what
 * the recording lacked for the new answer, or is "". */
bool replay_compare(FILE *stored, FILE *now, const char *question, const char *lack,
		    struct replay_result *result);
