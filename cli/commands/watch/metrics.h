/* The file of --prometheus, in the text format that node_exporter collects. */
#pragma once

#include "cli/commands/watch/report.h"

/* Each of these reports its own failure. */

enum exit_status metrics_check_destination(const char *path);
/* `scan` is NULL if there are no current figures. */
enum exit_status metrics_write(const char *path, const struct watch_report *report,
			       const struct scan *scan);
