/* Debug files and binaries from the debuginfod servers that DEBUGINFOD_URLS names. */
#pragma once

#include <stdbool.h>

#include "rootscan.h"

bool download_wanted(void);
/* Why there can be no downloads, and the fix; or NULL. */
const char *download_obstacle(void);

/* For `fetch` in struct rootscan_connect_opts. The context points to a descriptor that ends the
 * download by becoming readable, or to -1. */
int download_file(struct rootscan_client *client, const struct rootscan_wanted_file *file,
		  void *context);
