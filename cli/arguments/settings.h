/* What the command line says. Zero is the default of every field. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "rootscan.h"

enum unwind {
	UNWIND_NONE,
	UNWIND_LAZY,
	UNWIND_EAGER,
};

enum listed_blocks {
	BLOCKS_LOST,
	BLOCKS_ALL,
};

/* The index of a word among an option's choices. */
struct choice {
	bool given;
	unsigned index;
};

struct words {
	RS_ARRAY_OF(const char *);
};

struct ids {
	RS_ARRAY_OF(pid_t);
};

struct ranges {
	RS_ARRAY_OF(struct rootscan_range);
};

struct cold_ends {
	RS_ARRAY_OF(struct rootscan_cold_end);
};

struct settings {
	const struct command *command; /* NULL if none is named */
	struct words operands;         /* those after the command's name */
	bool help;
	bool version;

	bool json;
	const char *output_path;
	struct choice color; /* enum color_mode */

	const char *socket_path;
	bool private_daemon;
	struct words debug_dirs;
	const char *sysroot;
	uint64_t jobs;

	struct choice snapshot; /* enum rootscan_snapshot */
	uint64_t max_pause_us;
	bool restart_timed_waits;

	struct ids threads;
	uint64_t registers;   /* of enum rootscan_register_group */
	struct choice unwind; /* enum unwind */

	bool all_sources;
	bool precise;
	bool frames;
	struct ranges targets;
	struct ranges stacks;
	struct cold_ends cold_ends;
	struct choice scanner; /* enum rootscan_scanner */
	uint64_t tag_mask;
	uint64_t tag_pattern;

	bool update;

	bool stream;
	struct choice only; /* roots */

	uint64_t every_us;
	uint64_t count;
	uint64_t record_above;
	const char *record_to;
	uint64_t keep;
	const char *prometheus;
	const char *name;

	const char *html;
	const char *pprof;
	bool folded;

	const char *block_type;
	bool referrers;
	bool variables_first;
	bool dot;

	bool bytes; /* of gcinfo */

	uint64_t top;
	bool at_exit; /* the operands are a command */
	bool possible;
	struct choice blocks; /* enum listed_blocks */
	bool no_contents;
	struct words suppressions;
	const char *write_suppressions;
};
