/* One scan of a watched process. Its connection, and so its image, ends with it. */
#pragma once

#include "cli/commands/watch/recordings.h"
#include "cli/show/copies.h"

struct scan {
	bool succeeded;
	struct rootscan_summary summary;
	struct copies *copies; /* takes what the summary points to */
	const char *recording; /* the file that it wrote, or NULL */
	bool recording_failed;
};

/* Fills a new scan, shows the answer's notes, and reports its own failure. */
enum exit_status scan_process(pid_t pid, struct recordings *recordings, struct scan *scan);
