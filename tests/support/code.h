/* Whether a process's code is as its files have it. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* The bytes that differ, as those under breakpoints do. */
size_t count_changed_code(pid_t pid);
