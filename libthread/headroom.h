/* How much more a process can have. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The least that the machine and any of the process's control groups allow, counting caches that
 * they would drop. `dir` is its open /proc/PID. */
uint64_t rs_memory_headroom(int dir);

/* How many more threads and processes its control groups allow. */
uint64_t rs_task_headroom(int dir);

/* The bytes that its control groups alone leave; UINT64_MAX without a limit. */
uint64_t rs_group_headroom(int dir);

/* Whether the OOM killer can take one process of its control group and leave the others. */
bool rs_group_survives_kill(int dir);
