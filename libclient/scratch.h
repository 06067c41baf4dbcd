/* A temporary file for the daemon, which opens none itself. */
#pragma once

/* An empty one that has no name and is on a disk; or -1. */
int rs_open_scratch(void);
