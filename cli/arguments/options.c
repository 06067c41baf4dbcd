#include "cli/arguments/options.h"

#include "base/util.h"
#include "cli/arguments/settings.h"

#define FIELD(name) offsetof(struct settings, name)
#define SUPPRESSIONS_OPTION(group)                                                 \
	{                                                                          \
		group, KIND_PATHS, FIELD(suppressions), "suppressions", 0, "FILE", \
			"excuse the leaks that its rules match; may be\nrepeated"  \
	}

/* Choices stand in the order of the enum that settings.h names for their field. */
const struct option_spec options[] = {
	{ OPTIONS_LEAKS, KIND_LIMIT, FIELD(top), "top", 0, "N|all",
	  "show only the largest groups (default: 10)" },
	{ OPTIONS_LEAKS, KIND_FLAG, FIELD(at_exit), "at-exit", 0, NULL,
	  "run the command after --, and check it as it exits" },
	{ OPTIONS_LEAKS, KIND_PATH, FIELD(output_path), "output", 'o', "FILE",
	  "write the report there, not to standard output" },
	{ OPTIONS_LEAKS, KIND_FLAG, FIELD(possible), "possible", 0, NULL,
	  "also show the groups of possibly leaked blocks" },
	{ OPTIONS_LEAKS, KIND_VARIANT, FIELD(blocks), "blocks", 0, "lost|all",
	  "list each leaked, indirect and possible block,\nor every block" },
	{ OPTIONS_LEAKS, KIND_FLAG, FIELD(no_contents), "no-contents", 0, NULL,
	  "show nothing that the blocks hold" },
	SUPPRESSIONS_OPTION(OPTIONS_LEAKS),
	{ OPTIONS_LEAKS, KIND_PATH, FIELD(write_suppressions), "write-suppressions", 0, "FILE",
	  "add a rule for each group to this file" },

	{ OPTIONS_HEAP, KIND_LIMIT, FIELD(top), "top", 0, "N|all",
	  "the length of each table (default: 8; in JSON,\n1000)" },
	{ OPTIONS_HEAP, KIND_PATH, FIELD(html), "html", 0, "FILE",
	  "also write a page with a chart and tables" },
	{ OPTIONS_HEAP, KIND_FLAG, FIELD(no_contents), "no-contents", 0, NULL,
	  "put nothing that leaked blocks hold in the page" },
	{ OPTIONS_HEAP, KIND_PATH, FIELD(pprof), "pprof", 0, "FILE",
	  "also write a profile for pprof" },
	{ OPTIONS_HEAP, KIND_FLAG, FIELD(folded), "folded", 0, NULL,
	  "write folded stacks for a flame graph, not the\nreport" },

	{ OPTIONS_WHY, KIND_TEXT, FIELD(block_type), "type", 0, "NAME",
	  "the nearest block of this type; * matches any text" },
	{ OPTIONS_WHY, KIND_FLAG, FIELD(referrers), "referrers", 0, NULL,
	  "list all that points at the block, not a path" },
	{ OPTIONS_WHY, KIND_FLAG, FIELD(variables_first), "variables-first", 0, NULL,
	  "prefer a path from a variable to a shorter one\nfrom a stack or mapping" },
	{ OPTIONS_WHY, KIND_FLAG, FIELD(dot), "dot", 0, NULL, "write a graph for Graphviz" },
	{ OPTIONS_WHY, KIND_LIMIT, FIELD(top), "top", 0, "N|all",
	  "the most referrers to show (default: 20); all\nalso unfolds a path through a list" },

	{ OPTIONS_GCINFO, KIND_FLAG, FIELD(bytes), "bytes", 0, NULL,
	  "show the encoding beside what it means" },
	{ OPTIONS_GCINFO, KIND_LIMIT, FIELD(top), "top", 0, "N|all",
	  "the most methods to show (default: 20)" },

	{ OPTIONS_RECORD, KIND_PATH, FIELD(output_path), "output", 'o', "FILE",
	  "the recording; compressed if it ends in .zst" },
	{ OPTIONS_RECORD, KIND_CHOICE, FIELD(only), "only", 0, "roots",
	  "keep only what threads and roots read" },
	{ OPTIONS_RECORD, KIND_FLAG, FIELD(stream), "stream", 0, NULL,
	  "write while the process is stopped: a longer\npause, but no copy in memory" },

	{ OPTIONS_DIFF, KIND_LIMIT, FIELD(top), "top", 0, "N|all",
	  "show only the rows that grew most (default: 10)" },
	SUPPRESSIONS_OPTION(OPTIONS_DIFF),

	{ OPTIONS_WATCH, KIND_DURATION, FIELD(every_us), "every", 0, "DURATION",
	  "the time from scan to scan (default: 60s)" },
	{ OPTIONS_WATCH, KIND_LIMIT, FIELD(count), "count", 0, "N|all", "end after so many scans" },
	{ OPTIONS_WATCH, KIND_SIZE, FIELD(record_above), "record-above", 0, "SIZE",
	  "record each scan that finds more resident memory" },
	{ OPTIONS_WATCH, KIND_FOLDER, FIELD(record_to), "record-to", 0, "DIR",
	  "the folder for those recordings" },
	{ OPTIONS_WATCH, KIND_LIMIT, FIELD(keep), "keep", 0, "N|all",
	  "keep only the last of them (default: 3)" },
	{ OPTIONS_WATCH, KIND_PATH, FIELD(prometheus), "prometheus", 0, "FILE",
	  "write metrics there, for node_exporter" },
	{ OPTIONS_WATCH, KIND_TEXT, FIELD(name), "name", 0, "TEXT",
	  "what to call the process (default: its own name)" },
	SUPPRESSIONS_OPTION(OPTIONS_WATCH),
	{ OPTIONS_REPLAY, KIND_FLAG, FIELD(update), "update", 0, NULL,
	  "store the answers instead of comparing them" },

	{ OPTIONS_THREADS, KIND_IDS, FIELD(threads), "thread", 0, "TID,...",
	  "stop and report only these threads" },
	{ OPTIONS_THREADS, KIND_REGISTERS, FIELD(registers), "registers", 0, "GROUP,...",
	  "show these: control, integer, segment, float, avx,\navx512, debug, all" },
	{ OPTIONS_THREADS, KIND_CHOICE, FIELD(unwind), "unwind", 0, "none|lazy|eager",
	  "walk the stacks: never, after the pause, or (as a\ndiagnostic) during it" },

	{ OPTIONS_SCAN, KIND_FLAG, FIELD(all_sources), "all", 0, NULL,
	  "also scan TLS, keys, globals and mappings" },
	{ OPTIONS_SCAN, KIND_FLAG, FIELD(precise), "precise", 0, NULL,
	  "only what a .NET runtime declares as references" },
	{ OPTIONS_SCAN, KIND_FLAG, FIELD(frames), "frames", 0, NULL,
	  "name each root's frame; the same as --unwind lazy" },
	{ OPTIONS_SCAN, KIND_RANGES, FIELD(targets), "range", 0, "START-END,...",
	  "report only roots that point here\n(default: all writable mappings)" },
	{ OPTIONS_SCAN, KIND_RANGES, FIELD(stacks), "stack", 0, "START-END,...",
	  "scan this memory as a further stack" },
	{ OPTIONS_SCAN, KIND_COLD_ENDS, FIELD(cold_ends), "cold-end", 0, "TID:ADDRESS,...",
	  "scan that thread's stack only up to ADDRESS" },
	{ OPTIONS_SCAN, KIND_CHOICE, FIELD(scanner), "scanner", 0,
	  "plain|masked|tagged|tagged-or-zero", "which words are references (default: plain)" },
	{ OPTIONS_SCAN, KIND_HEX, FIELD(tag_mask), "tag-mask", 0, "HEX",
	  "the bits of a word that are its tag" },
	{ OPTIONS_SCAN, KIND_HEX, FIELD(tag_pattern), "tag-pattern", 0, "HEX",
	  "the tag of a reference (default: 0)" },

	{ OPTIONS_CAPTURE, KIND_CHOICE, FIELD(snapshot), "snapshot", 0, "copy|fork",
	  "copy during the pause (default), or from a forked\nchild after a much shorter one" },
	{ OPTIONS_CAPTURE, KIND_DURATION, FIELD(max_pause_us), "max-pause", 0, "DURATION",
	  "the longest pause to allow, such as 50ms or 2s" },
	{ OPTIONS_CAPTURE, KIND_FLAG, FIELD(restart_timed_waits), "restart-timed-waits", 0, NULL,
	  "spare waits with a timeout their EINTR; their\ntimeout then starts again" },

	{ OPTIONS_DAEMON, KIND_PATH, FIELD(socket_path), "socket", 0, "PATH",
	  "use this daemon and no other" },
	{ OPTIONS_DAEMON, KIND_FLAG, FIELD(private_daemon), "private", 0, NULL,
	  "start a private daemon even if the system has one" },
	{ OPTIONS_DAEMON, KIND_JOBS, FIELD(jobs), "jobs", 'j', "N",
	  "threads to work on, and files to replay at once\n(default: the CPUs, up to 16 "
	  "threads)" },
	{ OPTIONS_DAEMON, KIND_FOLDERS, FIELD(debug_dirs), "debug-dir", 0, "DIR",
	  "look here for separate debug files; may be\nrepeated (default: /usr/lib/debug)" },
	{ OPTIONS_DAEMON, KIND_FOLDER, FIELD(sysroot), "sysroot", 0, "DIR",
	  "a core file's binaries are under this (default: /)" },

	{ OPTIONS_GENERAL, KIND_FLAG, FIELD(json), "json", 0, NULL, "write JSON Lines" },
	{ OPTIONS_GENERAL, KIND_CHOICE, FIELD(color), "color", 0, "auto|always|never",
	  "auto: on a terminal, unless NO_COLOR is set" },
	{ OPTIONS_GENERAL, KIND_FLAG, FIELD(help), "help", 'h', NULL, "show this help" },
	{ OPTIONS_GENERAL, KIND_FLAG, FIELD(version), "version", 'V', NULL, "show the version" },
};

const size_t option_count = RS_COUNT(options);

const char *option_group_title(enum option_group group)
{
	switch (group) {
	case OPTIONS_LEAKS:
		return "Leaks";
	case OPTIONS_HEAP:
		return "Audit";
	case OPTIONS_WHY:
		return "Paths";
	case OPTIONS_GCINFO:
		return "Tables";
	case OPTIONS_RECORD:
		return "Recording";
	case OPTIONS_DIFF:
		return "Comparing";
	case OPTIONS_WATCH:
		return "Watching";
	case OPTIONS_REPLAY:
		return "Replay";
	case OPTIONS_THREADS:
		return "Threads";
	case OPTIONS_SCAN:
		return "Scanning (addresses and tags are hexadecimal)";
	case OPTIONS_CAPTURE:
		return "Capture";
	case OPTIONS_DAEMON:
		return "Daemon";
	case OPTIONS_GENERAL:
		break;
	}
	return "General";
}
