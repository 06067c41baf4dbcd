/* What the readers of recordings and of other core files share. */
#pragma once

#include <elf.h>

#include "librecord/core_notes.h"
#include "librecord/intake.h"
#include "librecord/read.h"

struct rs_reader {
	struct rs_intake input;
	struct rs_image *image;
	struct rs_file_facts *facts;
	struct rs_progress *progress;
	struct {
		RS_ARRAY_OF(Elf64_Phdr); /* in order of offset */
	} segments;
	struct rs_mappings files; /* as NT_FILE has them */
	uint32_t head_checksum;
	uint64_t room; /* what the image may still take */
	struct rs_error *err;
};

#define rs_reader_corrupt(reader, format, ...) \
	rs_fail((reader)->err, RS_ECORRUPT,    \
		"the file is corrupt: " format "; get another copy of it", __VA_ARGS__)

#define rs_reader_cut(reader, part)         \
	rs_fail((reader)->err, RS_ECORRUPT, \
		"the file is truncated: it ends within its " part "; get a whole copy of it")

/* Takes from the room, or fails with the limit. */
int rs_reader_spend(struct rs_reader *reader, uint64_t bytes);

/* Reads into memory that lives as long as the image. Comes short where the file ends. */
int rs_reader_keep(struct rs_reader *reader, uint64_t offset, uint64_t size,
		   struct rs_cursor *kept);

/* Gives the CRC-32 of the bytes, and mixes it into the content hash. */
uint32_t rs_reader_checksum(struct rs_reader *reader, const void *bytes, size_t size);

void rs_reader_note_truncation(struct rs_reader *reader);

/* Whether a range can be memory of a process, and lies above `floor`. */
bool rs_reader_is_pages(struct rs_range range, uint64_t floor);

/* Each reads all that follows the first notes. */
int rs_read_recording(struct rs_reader *reader, struct rs_cursor contents);
int rs_read_core(struct rs_reader *reader, size_t first_segment);
