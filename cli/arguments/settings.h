/* What the command line says, but for a command's own options. Zero is the default of each. */
#pragma once

#include "cli/arguments/options.h"

enum unwind {
	UNWIND_NONE,
	UNWIND_LAZY,
	UNWIND_EAGER,
};

struct settings {
	const struct command *command; /* NULL if none is named */
	struct words operands;         /* those after the command's name */
	bool help;
	bool version;

	bool json;
	struct choice color; /* enum color_mode */

	const char *socket_path;
	bool private_daemon;
	struct words debug_dirs;
	const char *sysroot;
	uint64_t jobs;
	uint64_t max_memory;

	struct choice snapshot; /* enum rootscan_snapshot */
	uint64_t max_pause_us;
	bool restart_timed_waits;

	struct ids threads;
	uint64_t registers;   /* of enum rootscan_register_group */
	struct choice unwind; /* enum unwind */

	bool children;
	const char *cgroup;
	const char *unit;
	const char *marked;
	struct words only; /* patterns of programs */

	/* No shared option sets these: a command does, or one of its own options. */
	const char *output_path;
	struct words suppressions; /* paths */
	bool at_exit;              /* the operands are a command */
	bool stacks;               /* it is to record those of its allocations */
	uint64_t capture_flags;    /* beside those that follow from the above */
	uint64_t sample_us;
	uint64_t budget_ppm;
	struct rootscan_range sizes; /* to sample, both ends included */
	struct ranges ranges;        /* memory to copy beside the stacks */
};

extern struct settings settings;

/* In the place of a target. */
static inline bool settings_choose_processes(void)
{
	return settings.cgroup || settings.unit || settings.marked;
}

extern const struct option_group general_options; /* every command takes these */
extern const struct option_group daemon_options;
extern const struct option_group capture_options;
extern const struct option_group threads_options;
extern const struct option_group service_options;

/* The row of an option that several commands have, each in its own group. */
#define SUPPRESSIONS_OPTION                                                               \
	{                                                                                 \
		"suppressions", KIND_PATHS, &settings.suppressions, "FILE",               \
			.help = "excuse the leaks that its rules match; may be\nrepeated" \
	}
