/* The notes of an ELF core file, as the kernel and gdb write and read them. */
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"
#include "libimage/image.h"

struct rs_elf_note {
	uint32_t type;
	struct rs_cursor owner; /* with its final zero */
	struct rs_cursor content;
};

/* With `content` NULL, it is zeroes. */
void rs_note_append(struct rs_bytes *notes, const char *owner, uint32_t type, const void *content,
		    size_t size);
bool rs_note_next(struct rs_cursor *notes, struct rs_elf_note *note);
bool rs_note_is(const struct rs_elf_note *note, const char *owner, uint32_t type);

void rs_core_notes_write(const struct rs_image *image, struct rs_bytes *notes);

/* Adds the process and its threads to the image, and the mapped files to `files`. What is added
 * points into `notes`. */
int rs_core_notes_read(struct rs_cursor notes, struct rs_image *image, struct rs_mappings *files,
		       struct rs_error *err);
