/* Where rootscand is. The single file has standalone/daemon_path.c in place of this one's. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* False if there is no such program. */
bool rs_daemon_path(char path[PATH_MAX]);
