/* What the options of `watch` say. */
#pragma once

#include "cli/arguments/options.h"
#include "cli/commands/watch/pace.h"

struct watch_plan {
	struct pace pace;
	uint64_t count;
	struct recordings recordings;
	const char *prometheus;
	const char *name;
	struct choice audit; /* enum audit_mode */
};

/* process.c and services.c: each watches to its end. */
enum exit_status watch_process(struct watch_plan *plan, pid_t pid);
enum exit_status watch_services(struct watch_plan *plan, pid_t head);
