/* A progress bar on stderr, for a terminal. A signal that ends the program erases it first. */
#pragma once

#include <stdbool.h>

#include "rootscan.h"

bool progress_wanted(void);
void progress_draw(const struct rootscan_progress *progress);
/* Call it before anything else is written. It costs nothing if no bar is shown. */
void progress_erase(void);
