/* What `rootscan watch` prints, as text or JSON Lines. */
#pragma once

#include "cli/commands/watch/scan.h"
#include "cli/commands/watch/trend.h"

enum ending {
	ENDING_NONE,
	ENDING_COUNT,
	ENDING_SIGNAL,
	ENDING_PROCESS,
};

struct watch_report {
	pid_t pid;
	const char *name;
	uint64_t scans; /* with those that failed */
	uint64_t failed_scans;
	uint64_t incomplete_scans;
	struct trend trend; /* of the others */
	struct history history;
	char *announced; /* the title of what was last said to grow, or NULL */
	enum ending ending;
};

/* For a scan that the report already counts. */
void watch_show_scan(struct watch_report *report, const struct scan *scan);
void watch_show_end(const struct watch_report *report);
