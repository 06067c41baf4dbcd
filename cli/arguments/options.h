/* An option is one row, from which the parser, the help and the manuals work. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/util.h"
#include "cli/output/status.h"
#include "rootscan.h"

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

/* A kind of value, and the type of the variable that takes it. */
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
	KIND_SIZES,     /* struct rootscan_range, in bytes, both ends included */
	KIND_PERCENT,   /* uint64_t, in millionths */
	KIND_TEXT,      /* const char * */
	KIND_TEXTS,     /* struct words */
	KIND_REGISTERS, /* uint64_t */
	KIND_IDS,       /* struct ids */
	KIND_RANGES,    /* struct ranges */
	KIND_COLD_ENDS, /* struct cold_ends */
};

/* Rows with one name are one option to the parser, so they need the same letter, and all or
 * none take a value. */
struct option_spec {
	const char *name;
	enum option_kind kind;
	void *storage;
	const char *value; /* its name, or its choices joined by "|"; NULL for a flag */
	char letter;       /* or 0 */
	const char *help;
	const char *details;              /* further sentences for the reference, or NULL */
	const struct option_group *group; /* set by options_of() */
};

/* A command takes whole groups. */
struct option_group {
	const char *title;
	const struct option_spec *rows;
	size_t count;
};

#define OPTION_GROUP(title, rows)           \
	{                                   \
		title, rows, RS_COUNT(rows) \
	}

/* Stores a value where the row says. `text` must last; it is NULL for a flag. */
enum exit_status option_store(const struct option_spec *option, const char *text);
