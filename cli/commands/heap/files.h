/* The files that `heap` writes beside its report. The functions report their own failure. */
#pragma once

#include <stdio.h>

#include "cli/arguments/settings.h"
#include "cli/files/new_file.h"
#include "cli/session/target.h"
#include "cli/show/audit.h"

struct heap_file {
	const char *option;
	void (*write)(FILE *stream, const struct audit *audit);
	struct new_file file;
};

struct heap_files {
	struct heap_file at[2];
	size_t count;
	struct target target;
	const char *rival; /* the option that has standard output already, or NULL */
	bool take_stdout;  /* one of them is standard output, so the report is left out */
};

/* Comes before the target is stopped. Close them whatever the outcome. */
enum exit_status heap_files_open(struct heap_files *files, const char *html, const char *pprof,
				 const char *rival);
enum exit_status heap_files_write(struct heap_files *files, const struct audit *audit);
void heap_files_close(struct heap_files *files);
