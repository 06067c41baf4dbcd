/* The table of options, from which both the parser and the help work. */
#pragma once

#include <stddef.h>

/* A command takes whole groups. */
enum option_group {
	OPTIONS_GENERAL = 1 << 0,
	OPTIONS_DAEMON = 1 << 1,
	OPTIONS_CAPTURE = 1 << 2,
	OPTIONS_THREADS = 1 << 3,
	OPTIONS_SCAN = 1 << 4,
	OPTIONS_LEAKS = 1 << 5,
	OPTIONS_RECORD = 1 << 6,
	OPTIONS_REPLAY = 1 << 7,
	OPTIONS_DIFF = 1 << 8,
	OPTIONS_WATCH = 1 << 9,
	OPTIONS_HEAP = 1 << 12,
	OPTIONS_WHY = 1 << 13,
	OPTIONS_GCINFO = 1 << 14,
};

/* A kind of value, and the type of the field of struct settings that takes it. */
enum option_kind {
	KIND_FLAG,      /* bool */
	KIND_CHOICE,    /* struct choice */
	KIND_VARIANT,   /* struct choice; the first, if no value follows an "=" */
	KIND_PATH,      /* const char * */
	KIND_PATHS,     /* struct words */
	KIND_LIMIT,     /* uint64_t; UINT64_MAX for "all" */
	KIND_JOBS,      /* uint64_t */
	KIND_FOLDER,    /* const char * */
	KIND_FOLDERS,   /* struct words */
	KIND_HEX,       /* uint64_t */
	KIND_DURATION,  /* uint64_t, in microseconds */
	KIND_SIZE,      /* uint64_t, in bytes */
	KIND_TEXT,      /* const char * */
	KIND_REGISTERS, /* uint64_t */
	KIND_IDS,       /* struct ids */
	KIND_RANGES,    /* struct ranges */
	KIND_COLD_ENDS, /* struct cold_ends */
};

struct option_spec {
	enum option_group group;
	enum option_kind kind;
	size_t field; /* an offset in struct settings */
	const char *name;
	char letter;       /* or 0 */
	const char *value; /* its name, or its choices joined by "|"; NULL for a flag */
	const char *help;
};

/* In the order of the help. */
extern const struct option_spec options[];
extern const size_t option_count;

const char *option_group_title(enum option_group group);
