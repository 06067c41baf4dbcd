#include "librecord/reader.h"

#include <zlib.h>

#include "arch/arch.h"

#define FNV_PRIME UINT64_C(0x100000001b3)

int rs_reader_spend(struct rs_reader *reader, uint64_t bytes)
{
	if (bytes > reader->room)
		return rs_fail(reader->err, RS_ELIMIT,
			       "the file needs at least %.0f MiB more memory than is available or "
			       "allowed, even if it is streamed; raise --max-memory or the "
			       "daemon's max_memory, or use a larger machine",
			       (double)(bytes - reader->room) / RS_MIB + 1);
	reader->room -= bytes;
	return RS_OK;
}

int rs_reader_keep(struct rs_reader *reader, uint64_t offset, uint64_t size, struct rs_cursor *kept)
{
	if (rs_reader_spend(reader, rs_max(size, RS_PAGE)) < 0)
		return reader->err->code;
	void *bytes = rs_image_allocate(reader->image, size);
	ssize_t got = bytes ? rs_intake_read(&reader->input, offset, bytes, size)
			    : rs_fail_memory(reader->err);

	*kept = rs_cursor_over(bytes, got > 0 ? (size_t)got : 0);
	return got < 0 ? (int)got : RS_OK;
}

static uint32_t mix(struct rs_reader *reader, uint32_t checksum)
{
	uint64_t mixed = (reader->facts->content_hash ^ checksum) * FNV_PRIME;

	reader->facts->content_hash = mixed << 29 | mixed >> 35;
	return checksum;
}

uint32_t rs_reader_checksum(struct rs_reader *reader, const void *bytes, size_t size)
{
	return mix(reader, (uint32_t)crc32_z(0, bytes, size));
}

bool rs_reader_can_hold(const struct rs_reader *reader, uint64_t bytes)
{
	const struct rs_image *image = reader->image;
	uint64_t beside = image->room - reader->room - reader->held_bytes;

	return bytes <= rs_stream_cache_size(image->room) ||
	       rs_image_fits_whole(image, bytes + beside);
}

int rs_reader_begin_store(struct rs_reader *reader)
{
	reader->store = rs_file_store_new(&reader->input, reader->plan);
	if (!reader->store)
		return rs_fail_memory(reader->err);
	reader->image->store = rs_file_store_base(reader->store);
	return RS_OK;
}

int rs_reader_store(struct rs_reader *reader, uint64_t address, uint64_t position,
		    const uint8_t *bytes, size_t size, uint32_t *checksum)
{
	uint64_t before = rs_file_store_size(reader->store);

	if (rs_file_store_add(reader->store, address, position, bytes, size, checksum) < 0)
		return reader->err->code;
	mix(reader, *checksum);
	return rs_reader_spend(reader, rs_file_store_size(reader->store) - before);
}

int rs_reader_end_store(struct rs_reader *reader, const struct rs_memory *outline)
{
	if (rs_file_store_finish(reader->store) < 0)
		return reader->err->code;
	return rs_image_stream(reader->image, outline, reader->image->store)
		       ? RS_OK
		       : rs_fail_memory(reader->err);
}

void rs_reader_report(const struct rs_reader *reader)
{
	rs_progress_report(reader->plan->progress, "reading", reader->input.position,
			   reader->segments.at[reader->segments.count - 1].p_offset);
}

void rs_reader_note_truncation(struct rs_reader *reader)
{
	const Elf64_Phdr *last = &reader->segments.at[reader->segments.count - 1];

	rs_notes_gap(&reader->image->notes, "file-truncated", 0, 0,
		     "the file ends before its full %.1f MiB, so %s missing; %s",
		     (double)(last->p_offset + last->p_filesz) / RS_MIB,
		     reader->segments.at[0].p_type == PT_NOTE
			     ? "the memory at the highest addresses is"
			     : "threads and names may be",
		     reader->facts->recording ? "its checksums are too"
					      : "see `ulimit -c` and the room on the disk");
}

bool rs_reader_is_pages(struct rs_range range, uint64_t floor)
{
	return range.start >= floor && range.start < range.end &&
	       (range.start | range.end) % RS_PAGE == 0;
}
