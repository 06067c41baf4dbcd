/* A process by the name of its program. */
#pragma once

#include "cli/session/processes.h"

/* Gives 0 if none has that name, and fails if several do. With --children, those that descend from
 * another with that name do not count. */
enum exit_status process_named(const char *name, pid_t *pid);
