#include "librecord/write.h"

#include <zlib.h>

#include "arch/arch.h"
#include "librecord/core_notes.h"
#include "librecord/layout.h"
#include "librecord/sink.h"

struct writer {
	struct rs_subject *subject;
	const struct rs_recording_plan *plan;
	struct rs_gathering gathering;
	struct rs_layout layout;
	struct rs_sink sink;
	struct rs_ranges unreadable;
	struct rs_bytes checksums;
	uint8_t *buffer; /* of a tile */
	struct rs_error *err;
};

static void free_writer(struct writer *writer)
{
	rs_gathering_free(&writer->gathering);
	rs_layout_free(&writer->layout);
	rs_sink_free(&writer->sink);
	rs_ranges_free(&writer->unreadable);
	rs_bytes_free(&writer->checksums);
	free(writer->buffer);
}

static size_t read_some(const struct writer *writer, uint64_t address, uint8_t *into, size_t size)
{
	struct rs_image *image = writer->subject->image;
	struct rs_range rest = { address, address + size };
	struct rs_extent run;

	rs_memory_next(&image->uncopied, &rest, &run);
	if (run.content != RS_PRESENT)
		return rs_modules_read(writer->subject->modules, address, into,
				       rs_range_size(run.range));
	/* What the child of a fork shares or lacks was copied in the pause. */
	rest = run.range;
	rs_memory_next(&image->memory, &rest, &run);
	return run.content == RS_MISSING
		       ? image->source->read(image->source, address, into, rs_range_size(run.range))
		       : rs_memory_read(&image->memory, address, into, rs_range_size(run.range));
}

static int fail_as_ended(const struct writer *writer)
{
	if (strcmp(writer->plan->provenance.snapshot, "fork") == 0)
		return rs_fail(
			writer->err, RS_ELIMIT,
			"the snapshot's child ended before the recording was written, for "
			"lack of memory or at the daemon's max_hold; free some, or raise that");
	return rs_fail(writer->err, RS_ELIMIT,
		       "writing the recording reached the pause limit, so the process was resumed; "
		       "raise --max-pause");
}

/* Fills the buffer with pages that the image has no copy of. */
static int read_piece(struct writer *writer, struct rs_range piece)
{
	const struct rs_image *image = writer->subject->image;

	memset(writer->buffer, 0, rs_range_size(piece));
	for (uint64_t at = piece.start; at < piece.end;) {
		size_t got =
			read_some(writer, at, writer->buffer + (at - piece.start), piece.end - at);
		struct rs_range page = { at, at + RS_PAGE };

		if (got == 0 && image->uncopied.count > 0 && image->source->ended)
			return fail_as_ended(writer);
		if (got == 0 && !rs_ranges_add(&writer->unreadable, page))
			return rs_fail_memory(writer->err);
		if (got == 0 && rs_mapping_is_anonymous(rs_mappings_find(&image->mappings, at)))
			rs_notes_missing(writer->plan->notes, 0, page);
		/* A file ends within its last page. */
		at = got == 0 ? page.end : rs_align_up(at + got, RS_PAGE);
	}
	return RS_OK;
}

/* `address` is 0 for what is not memory. */
static int write_checked(struct writer *writer, uint64_t offset, uint64_t address,
			 const uint8_t *bytes, size_t size)
{
	uint32_t checksum = (uint32_t)crc32_z(0, bytes, size);

	rs_bytes_append(&writer->checksums, &checksum, sizeof checksum);
	rs_progress_report(writer->plan->progress, "writing", offset, writer->layout.seal_at);
	return rs_sink_skip_to(&writer->sink, offset) < 0
		       ? writer->err->code
		       : rs_sink_write_memory(&writer->sink, address, bytes, size);
}

static int write_extent(struct writer *writer, const struct rs_extent_entry *extent)
{
	for (uint64_t at = extent->range.start; extent->offset != 0 && at < extent->range.end;
	     at = rs_tile_end(at)) {
		struct rs_range piece = { at, rs_min(extent->range.end, rs_tile_end(at)) };
		const uint8_t *bytes =
			rs_memory_view(&writer->gathering.memory, at, rs_range_size(piece));

		if ((!bytes && read_piece(writer, piece) < 0) ||
		    rs_image_check_store(writer->subject->image, writer->err) < 0 ||
		    write_checked(writer, extent->offset + (at - extent->range.start), at,
				  bytes ? bytes : writer->buffer, rs_range_size(piece)) < 0)
			return writer->err->code;
	}
	return RS_OK;
}

static int write_seal(struct writer *writer)
{
	RS_CLEANUP(rs_bytes_free) struct rs_bytes content = { 0 };
	RS_CLEANUP(rs_bytes_free) struct rs_bytes note = { 0 };
	struct rs_seal seal = { .head_checksum = (uint32_t)crc32_z(0, writer->layout.head.at,
								   writer->layout.head.count),
				.unreadable_count = (uint32_t)writer->unreadable.count };

	if (writer->unreadable.count > RS_MOST_UNREADABLE)
		return rs_fail(writer->err, RS_ELIMIT,
			       "more than %d ranges could not be read; record without --stream, or "
			       "with the program's files at hand",
			       RS_MOST_UNREADABLE);
	for (size_t i = 0; i < writer->unreadable.count; i++)
		seal.unreadable[i] = writer->unreadable.at[i];
	rs_bytes_append(&content, &seal, sizeof seal);
	rs_bytes_append(&content, writer->checksums.at, writer->checksums.count);
	rs_note_append(&note, RS_NOTE_OWNER, RS_NOTE_SEAL, content.at, content.count);
	if (note.failed || content.failed || writer->checksums.failed)
		return rs_fail_memory(writer->err);
	if (rs_sink_skip_to(&writer->sink, writer->layout.seal_at) < 0 ||
	    rs_sink_write(&writer->sink, note.at, note.count) < 0)
		return writer->err->code;
	return rs_sink_finish(&writer->sink);
}

static int write_file(struct writer *writer)
{
	const struct rs_attachments *attachments = &writer->gathering.attachments;
	uint64_t offset = writer->layout.attachments_at;
	int status =
		rs_sink_write(&writer->sink, writer->layout.head.at, writer->layout.head.count);

	for (size_t i = 0; status == RS_OK && i < writer->layout.extents.count; i++)
		status = write_extent(writer, &writer->layout.extents.at[i]);
	for (size_t i = 0; status == RS_OK && i < attachments->count; i++) {
		status = write_checked(writer, offset, 0, attachments->at[i].bytes,
				       attachments->at[i].size);
		offset += rs_align_up(attachments->at[i].size, RS_WORD);
	}
	return status < 0 ? status : write_seal(writer);
}

int rs_recording_write(struct rs_subject *subject, const struct rs_recording_plan *plan,
		       uint64_t *written, struct rs_error *err)
{
	RS_CLEANUP(free_writer)
	struct writer writer = {
		.subject = subject, .plan = plan, .buffer = malloc(RS_TILE), .err = err
	};
	const struct rs_image *image = subject->image;
	bool whole = image->all_memory || image->uncopied.count > 0;
	struct rs_process_entry process = { .version = RS_FORMAT_VERSION,
					    .oldest_reader = 1,
					    .release = plan->release,
					    .pid = image->pid,
					    .name = image->name,
					    .all_memory = whole && !plan->only_roots,
					    .incomplete = image->notes.incomplete,
					    .dropped_notes = image->notes.dropped,
					    .captured_at_us = image->captured_at_us,
					    .residence = image->residence,
					    .provenance = plan->provenance };

	if (!writer.buffer)
		return rs_fail_memory(err);
	if (rs_sink_open(&writer.sink, plan->fd, plan->zstd_jobs, err) < 0 ||
	    rs_gather(&writer.gathering, subject, !process.all_memory, plan->notes, err) < 0 ||
	    rs_layout_make(&writer.layout, subject, &writer.gathering, &process, err) < 0 ||
	    write_file(&writer) < 0)
		return err->code;
	*written = writer.sink.written;
	return RS_OK;
}
