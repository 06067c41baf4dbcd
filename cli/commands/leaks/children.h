/* --at-exit --children: one question about each process of a command, and then their total. */
#pragma once

#include "cli/commands/leaks/inherited.h"
#include "cli/session/session.h"

/* As session_run(). `show` gets each process's record before the answer about it. Text has only the
 * reports that say something, and at most so many; and none if `show` is `silent`. */
enum exit_status children_run(const struct question *question, uint64_t most_reports, bool silent);

/* Of the process that is being asked about; otherwise empty. */
const struct inheritance *children_inheritance(void);
