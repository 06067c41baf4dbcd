/* The file of --prometheus, in the text format that node_exporter collects. */
#pragma once

#include "cli/commands/watch/report.h"

/* Each of these reports its own failure. */

enum exit_status metrics_check_destination(const char *path);
/* Does nothing if `path` is NULL. */
enum exit_status metrics_write(const char *path, const struct watch_report *reports, size_t count);
/* A name as its label has it. The caller frees it. */
char *metrics_name(const char *name);
