#include "libimage/notes.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* So that a flood of one kind does not crowd out the others. */
enum {
	MOST_OF_ONE_CODE = 8
};

static void add(struct rs_notes *notes, const struct rs_note *note)
{
	size_t alike = 0;

	notes->incomplete |= note->gap;
	for (size_t i = 0; i < notes->count; i++) {
		if (strcmp(notes->at[i].code, note->code) != 0)
			continue;
		if (notes->at[i].tid == note->tid &&
		    strcmp(notes->at[i].message, note->message) == 0)
			return;
		alike++;
	}
	if (alike < MOST_OF_ONE_CODE && notes->count < RS_NOTES_MAX)
		notes->at[notes->count++] = *note;
	else
		notes->dropped++;
}

void rs_notes_add(struct rs_notes *notes, bool gap, const char *code, pid_t tid, uint64_t address,
		  const char *format, ...)
{
	struct rs_note note = { .gap = gap, .tid = tid, .address = address };
	va_list arguments;

	snprintf(note.code, sizeof note.code, "%s", code);
	va_start(arguments, format);
	vsnprintf(note.message, sizeof note.message, format, arguments);
	va_end(arguments);
	add(notes, &note);
}

void rs_notes_missing(struct rs_notes *notes, pid_t tid, struct rs_range range)
{
	rs_notes_gap(notes, "memory-not-captured", tid, range.start,
		     "%" PRIu64 " bytes at 0x%" PRIx64 " may hold roots, but were not captured",
		     rs_range_size(range), range.start);
}

void rs_notes_append(struct rs_notes *notes, const struct rs_notes *more)
{
	for (size_t i = 0; i < more->count; i++)
		add(notes, &more->at[i]);
	notes->dropped += more->dropped;
	notes->incomplete |= more->incomplete;
}
