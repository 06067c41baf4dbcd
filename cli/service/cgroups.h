/* The processes of a control group or a unit, with those of all groups below it. */
#pragma once

#include "cli/session/processes.h"

/* Each appends those of `all` to `chosen`, and reports its own failure. */

/* `path` is a group's folder, or a path as /proc/PID/cgroup has it. */
enum exit_status cgroup_choose(const char *path, const struct process_list *all,
			       struct process_list *chosen);
/* By the group that systemd gives it, so that systemd need not be asked. */
enum exit_status unit_choose(const char *unit, const struct process_list *all,
			     struct process_list *chosen);
