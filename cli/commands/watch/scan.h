/* One scan of a watched process. Its connection, and so its image, ends with it. */
#pragma once

#include "cli/commands/watch/history.h"
#include "cli/commands/watch/recordings.h"

struct scan {
	uint64_t elapsed_us; /* since the watch began */
	bool last;           /* no other will follow */
	bool succeeded;
	struct rootscan_summary summary;
	struct copies *copies;       /* takes what the summary points to */
	const char *recording;       /* the file that it wrote, or NULL */
	const char *recording_error; /* or NULL */
	struct census census;        /* empty unless it was audited; the caller's */
	uint64_t audit_us;
	const char *audit_error; /* or NULL */
};

/* Fills a scan from `succeeded` on, shows the answer's notes, and reports its own failure. */
enum exit_status scan_process(pid_t pid, struct recordings *recordings, struct history *history,
			      struct scan *scan);
