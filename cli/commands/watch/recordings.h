/* The recordings that one watch has written, of which it keeps the last few. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "cli/arguments/settings.h"
#include "cli/output/status.h"

struct recording {
	char *path;
	struct stat written;
};

/* The oldest first. */
struct recordings {
	RS_ARRAY_OF(struct recording);
};

/* Checks the options and the folder, before anything is stopped. */
enum exit_status recordings_check(const struct settings *settings);

/* Writes the client's image to a new file, which `path` then names. Reports its own failure. */
bool recordings_add(struct recordings *recordings, struct rootscan_client *client,
		    const struct settings *settings, const struct rootscan_summary *summary,
		    char path[PATH_MAX]);

/* The files stay. */
void recordings_free(struct recordings *recordings);
