/* What a command writes for other programs, beside its report or in its place. The functions report
 * their own failure. */
#pragma once

#include "cli/files/new_file.h"
#include "cli/show/formats/formats.h"

enum export_format {
	EXPORT_PAGE,
	EXPORT_PPROF,
	EXPORT_FORMATS
};

struct exports {
	/* Options set these two. */
	const char *names[EXPORT_FORMATS];
	bool folded;

	struct new_file files[EXPORT_FORMATS];
	const char *on_stdout; /* the option that takes the place of the text, or NULL */
};

static inline bool exports_wanted(const struct exports *exports)
{
	return exports->names[EXPORT_PAGE] || exports->names[EXPORT_PPROF] || exports->folded;
}

/* Comes before the target is stopped. Close them whatever the outcome. */
enum exit_status exports_open(struct exports *exports);
/* Only a page needs `audit`. */
enum exit_status exports_write(struct exports *exports, const struct profile *profile,
			       const struct audit *audit);
/* The last lines of a report in text. */
void exports_mention(const struct exports *exports);
void exports_close(struct exports *exports);
