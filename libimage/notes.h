/* What a report has to say about itself: gaps, which make it incomplete, and remarks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/range.h"

enum {
	RS_NOTES_MAX = 48
};

struct rs_note {
	char code[32]; /* stable, for programs; docs/reference/output.md lists them */
	char message[512];
	bool gap;
	pid_t tid;        /* or 0 */
	uint64_t address; /* or 0 */
};

/* Of fixed size, so that noting cannot fail and may be done while a target is stopped. */
struct rs_notes {
	struct rs_note at[RS_NOTES_MAX];
	size_t count;
	size_t dropped; /* notes past the first few of their code */
	bool incomplete;
};

void rs_notes_add(struct rs_notes *notes, bool gap, const char *code, pid_t tid, uint64_t address,
		  const char *format, ...) __attribute__((format(printf, 6, 7)));
#define rs_notes_gap(notes, code, tid, address, ...) \
	rs_notes_add(notes, true, code, tid, address, __VA_ARGS__)
#define rs_notes_remark(notes, code, ...) rs_notes_add(notes, false, code, 0, 0, __VA_ARGS__)
/* The gap of memory that may hold roots, but is not in the image. */
void rs_notes_missing(struct rs_notes *notes, pid_t tid, struct rs_range range);
void rs_notes_append(struct rs_notes *notes, const struct rs_notes *more);
