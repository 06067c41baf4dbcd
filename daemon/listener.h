/* The daemon's socket in the file system. */
#pragma once

#include "base/error.h"

/* Returns a listening descriptor. Replaces a socket that a dead daemon left, and nothing else. */
int rs_listen(const char *path, struct rs_error *err);
