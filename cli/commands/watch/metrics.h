/* The file of --prometheus, in the text format that node_exporter collects. */
#pragma once

#include "cli/commands/watch/scan.h"

struct metrics {
	const char *name;
	pid_t pid;
	bool running;
	const struct scan *scan; /* NULL if there are no current figures */
};

/* Each of these reports its own failure. */

enum exit_status metrics_check_destination(const char *path);
enum exit_status metrics_write(const char *path, const struct metrics *metrics);
