/* How much more a process can have. */
#pragma once

#include <stdint.h>

/* The least that the machine and any of the process's control groups allow, counting caches that
 * they would drop. `dir` is its open /proc/PID. */
uint64_t rs_memory_headroom(int dir);

/* How many more threads and processes its control groups allow. */
uint64_t rs_task_headroom(int dir);
