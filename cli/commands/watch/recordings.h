/* The recordings that one watch has written, of which it keeps the last few. */
#pragma once

#include <sys/stat.h>

#include "base/array.h"
#include "cli/output/status.h"
#include "rootscan.h"

struct recording {
	char *path;
	struct stat written;
};

struct recordings {
	const char *folder;            /* or NULL */
	uint64_t above;                /* the resident bytes beyond which a scan is recorded */
	uint64_t keep;                 /* 0 for the default */
	RS_ARRAY_OF(struct recording); /* the oldest first */
};

/* Checks the options and the folder, before anything is stopped. */
enum exit_status recordings_check(const struct recordings *recordings);

/* Writes the client's image to a new file, whose path lasts until the next is added; or reports
 * its own failure, and gives NULL. */
const char *recordings_add(struct recordings *recordings, struct rootscan_client *client,
			   const struct rootscan_summary *summary);
