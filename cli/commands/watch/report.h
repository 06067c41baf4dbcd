/* What `rootscan watch` knows of a process or service, and prints as text or JSON Lines. */
#pragma once

#include "cli/commands/watch/scan.h"
#include "cli/commands/watch/trend.h"
#include "cli/service/table.h"

enum ending {
	ENDING_NONE,
	ENDING_COUNT,
	ENDING_SIGNAL,
	ENDING_PROCESS,
};

struct watch_report {
	pid_t pid; /* 0 for a service */
	char *name;
	bool among_others;
	struct members members; /* of a service, at its last scan */
	struct service_sums sums;
	/* Of the last scan, for the metrics. */
	bool has_figures;
	bool recording_failed;
	struct rootscan_summary figures; /* without its texts */
	uint64_t audited_at_us;          /* since 1970 */

	uint64_t scans; /* with those that failed */
	uint64_t failed_scans;
	uint64_t incomplete_scans;
	struct trend trend; /* of the others */
	struct history history;
	char *announced; /* the title of what was last said to grow, or NULL */
	enum ending ending;
};

/* Takes over its census. */
void watch_count_scan(struct watch_report *report, struct scan *scan);
void watch_report_free(struct watch_report *report);

/* For a scan that the report already counts. */
void watch_show_scan(struct watch_report *report, const struct scan *scan);
void watch_show_end(const struct watch_report *report);
