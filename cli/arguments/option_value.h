/* Storing an option's value in the settings. */
#pragma once

#include "cli/arguments/options.h"
#include "cli/arguments/settings.h"
#include "cli/output/status.h"

/* `text` must outlive the settings; it is NULL for a flag. */
enum exit_status option_store(const struct option_spec *option, const char *text,
			      struct settings *settings);
