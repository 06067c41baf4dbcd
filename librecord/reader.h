/* What the readers of recordings and of other core files share. */
#pragma once

#include <elf.h>

#include "librecord/core_notes.h"
#include "librecord/file_store.h"

/* Pages of the image that are in memory, and where the file has them. */
struct rs_held {
	struct rs_range range;
	uint64_t position;
};

struct rs_reader {
	struct rs_intake input;
	struct rs_image *image;
	struct rs_file_facts *facts;
	const struct rs_file_plan *plan;
	struct {
		RS_ARRAY_OF(Elf64_Phdr); /* in order of offset */
	} segments;
	struct rs_mappings files; /* as NT_FILE has them */
	uint32_t head_checksum;
	uint64_t room;               /* what the image may still take */
	struct rs_file_store *store; /* the image's, once it is known to be streamed */
	struct {
		RS_ARRAY_OF(struct rs_held); /* of a core, until then */
	} held;
	uint64_t held_bytes;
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

/* Whether an image with so many bytes of pages is to be held whole. */
bool rs_reader_can_hold(const struct rs_reader *reader, uint64_t bytes);

/* If not: gives the image a store; enters pages that were read at `position`, with what
 * rs_reader_checksum() does; and at last makes the image a streamed one of `outline`. */
int rs_reader_begin_store(struct rs_reader *reader);
int rs_reader_store(struct rs_reader *reader, uint64_t address, uint64_t position,
		    const uint8_t *bytes, size_t size, uint32_t *checksum);
int rs_reader_end_store(struct rs_reader *reader, const struct rs_memory *outline);

void rs_reader_report(const struct rs_reader *reader);
void rs_reader_note_truncation(struct rs_reader *reader);

/* Whether a range can be memory of a process, and lies above `floor`. */
bool rs_reader_is_pages(struct rs_range range, uint64_t floor);

/* Each reads all that follows the first notes. */
int rs_read_recording(struct rs_reader *reader, struct rs_cursor contents);
int rs_read_core(struct rs_reader *reader, size_t first_segment);
