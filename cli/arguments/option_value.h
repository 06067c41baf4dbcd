/* Storing an option's value where its row says. */
#pragma once

#include "cli/arguments/options.h"
#include "cli/output/status.h"

/* `text` must last; it is NULL for a flag. */
enum exit_status option_store(const struct option_spec *option, const char *text);
