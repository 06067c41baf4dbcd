/* One scan of a watched process. Its connection, and so its image, ends with it. */
#pragma once

#include <limits.h>

#include "cli/commands/watch/recordings.h"
#include "cli/files/rules_file.h"
#include "cli/show/copies.h"

struct scan {
	bool succeeded;
	struct rootscan_summary summary;
	struct copies copies;
	char recording[PATH_MAX]; /* the file that it wrote, or "" */
	bool recording_failed;
};

/* Fills a zeroed scan, shows the answer's notes, and reports its own failure. */
enum exit_status scan_process(pid_t pid, const struct words *suppressions, struct rules *rules,
			      struct recordings *recordings, struct scan *scan);

static inline void scan_free(struct scan *scan)
{
	copies_free(&scan->copies);
}
