#include "cli/arguments/settings.h"

struct settings settings;

/* Choices stand in the order of the enum that settings.h names for their member. */
static const struct option_spec threads_rows[] = {
	{ "thread", KIND_IDS, &settings.threads, "TID,...",
	  .help = "stop and report only these threads" },
	{ "registers", KIND_REGISTERS, &settings.registers, "GROUP,...",
	  .help = "show these: control, integer, segment, float, avx,\navx512, debug, all",
	  .details = "`all` is every group but `debug`. Default of `threads`: the first three in "
		     "text, `all` in JSON. Of `roots`: none in text, the first three in JSON; "
		     "every captured register is scanned, whichever are shown." },
	{ "unwind", KIND_CHOICE, &settings.unwind, "none|lazy|eager",
	  .help = "walk the stacks: never, after the pause, or (as a\ndiagnostic) during it",
	  .details = "Default: `lazy` for `threads`, `none` for `roots`. `eager` implies "
		     "`--private`." },
};

static const struct option_spec service_rows[] = {
	{ "children", KIND_FLAG, &settings.children,
	  .help = "with all the processes that it has started",
	  .details =
		  "With `--at-exit`, the leaks of the system's own programs, such as shells, are "
		  "listed but do not count." },
	{ "cgroup", KIND_PATH, &settings.cgroup, "PATH",
	  .help = "in place of a target: all processes in and below\nthis control group",
	  .details = "Give its folder, or its path as in `/proc/PID/cgroup`." },
	{ "unit", KIND_TEXT, &settings.unit, "NAME",
	  .help = "likewise, those of this systemd unit" },
	{ "marked", KIND_PATH, &settings.marked, "FILE",
	  .help = "likewise, those that have this file in their own\nroot, as containers that opt "
		  "in",
	  .details = "`watch` takes the file's first line for the name of their service, after "
		     "that of a file `namespace` beside it." },
	{ "only", KIND_TEXTS, &settings.only, "PATTERN",
	  .help = "of those, only the programs that match, such as\n'test_*'; may be repeated",
	  .details = "With `--at-exit`, a pattern that matches no process makes the report "
		     "incomplete." },
};

static const struct option_spec capture_rows[] = {
	{ "snapshot", KIND_CHOICE, &settings.snapshot, "copy|fork",
	  .help = "copy during the pause (default), or from a forked\nchild after a much shorter "
		  "one",
	  .details = "This concerns a capture of all memory. Where a fork is not safe or not "
		     "allowed, rootscan copies and a note says why." },
	{ "max-pause", KIND_DURATION, &settings.max_pause_us, "DURATION",
	  .help = "the longest pause to allow, such as 50ms or 2s",
	  .details = "At that limit the process resumes and the command fails. Units: `us`, `ms`, "
		     "`s`, `min`, `h`. Default: the daemon's, 2 s." },
	{ "restart-timed-waits", KIND_FLAG, &settings.restart_timed_waits,
	  .help = "spare waits with a timeout their EINTR; their\ntimeout then starts again" },
};

static const struct option_spec daemon_rows[] = {
	{ "socket", KIND_PATH, &settings.socket_path, "PATH",
	  .help = "use this daemon and no other",
	  .details = "Default: the one at `/run/rootscan/socket`, or else a private one." },
	{ "private", KIND_FLAG, &settings.private_daemon,
	  .help = "start a private daemon even if the system has one",
	  .details = "It has your own rights." },
	{ "jobs", KIND_JOBS, &settings.jobs, "N", .letter = 'j',
	  .help = "threads to work on, and files to replay at once\n(default: the CPUs, up to 16 "
		  "threads)",
	  .details = "No result depends on it." },
	{ "max-memory", KIND_SIZE, &settings.max_memory, "SIZE",
	  .help = "the most that all of rootscan's processes hold\ntogether, such as 512M "
		  "(default: what is free)",
	  .details =
		  "A bare number is bytes; `K`, `M`, `G` and `T` are powers of 1024. A file or a "
		  "fork that does not fit whole is streamed. What cannot fit is refused." },
	{ "debug-dir", KIND_FOLDERS, &settings.debug_dirs, "DIR",
	  .help = "look here for separate debug files; may be\nrepeated (default: "
		  "/usr/lib/debug)",
	  .details = "What is in none of them is downloaded if `DEBUGINFOD_URLS` is set." },
	{ "sysroot", KIND_FOLDER, &settings.sysroot, "DIR",
	  .help = "a core file's binaries are under this (default: /)" },
};

static const struct option_spec general_rows[] = {
	{ "json", KIND_FLAG, &settings.json, .help = "write JSON Lines" },
	{ "color", KIND_CHOICE, &settings.color, "auto|always|never",
	  .help = "auto: on a terminal, unless NO_COLOR is set",
	  .details = "`auto` is the default, and gives no colour if `TERM` is `dumb` either." },
	{ "help", KIND_FLAG, &settings.help, .letter = 'h', .help = "show this help" },
	{ "version", KIND_FLAG, &settings.version, .letter = 'V', .help = "show the version" },
};

const struct option_group threads_options = OPTION_GROUP("Threads", threads_rows);
const struct option_group service_options = OPTION_GROUP("A whole service", service_rows);
const struct option_group capture_options = OPTION_GROUP("Capture", capture_rows);
const struct option_group daemon_options = OPTION_GROUP("Daemon", daemon_rows);
const struct option_group general_options = OPTION_GROUP("General", general_rows);
