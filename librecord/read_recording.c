/* Our own files, whose entries say exactly what the image was. */
#include <inttypes.h>
#include <stdio.h>

#include "arch/arch.h"
#include "librecord/reader.h"

struct loader {
	struct rs_reader *reader;
	size_t threads; /* whose entry has come */
	struct {
		RS_ARRAY_OF(struct rs_extent_entry);
	} extents;
	struct {
		RS_ARRAY_OF(struct rs_attachment_entry);
	} attachments;
	struct rs_memory placed; /* without room for its bytes, if the image is streamed */
	uint8_t *buffer;         /* of a tile, for that case */
	struct rs_ranges lost;   /* placed, but not in the file after all */
	struct rs_bytes checksums;
};

static void free_loader(struct loader *loader)
{
	rs_array_free(&loader->extents);
	rs_array_free(&loader->attachments);
	rs_array_free(&loader->placed);
	free(loader->buffer);
	rs_ranges_free(&loader->lost);
	rs_bytes_free(&loader->checksums);
}

static int take_process(struct rs_reader *reader, const struct rs_process_entry *process)
{
	struct rs_image *image = reader->image;

	if (process->oldest_reader > RS_FORMAT_VERSION)
		return rs_fail(reader->err, RS_EUNSUPPORTED,
			       "the recording has format version %" PRIu64
			       ", from rootscan %.32s, and this one reads up to version %d; "
			       "upgrade rootscan",
			       process->version, process->release, RS_FORMAT_VERSION);
	image->pid = process->pid;
	snprintf(image->name, sizeof image->name, "%s", process->name);
	image->all_memory = process->all_memory;
	image->captured_at_us = process->captured_at_us;
	image->residence = process->residence;
	image->notes.incomplete = process->incomplete;
	image->notes.dropped = process->dropped_notes;
	reader->facts->provenance = process->provenance;
	reader->facts->recording = true;
	return RS_OK;
}

static bool take_thread(struct loader *loader, const struct rs_thread_entry *entry)
{
	struct rs_threads *threads = &loader->reader->image->threads;

	if (loader->threads == threads->count || threads->at[loader->threads].tid != entry->tid)
		return false;
	struct rs_thread *thread = &threads->at[loader->threads++];

	snprintf(thread->name, sizeof thread->name, "%s", entry->name);
	thread->main = entry->main;
	thread->context.groups = entry->groups;
	thread->context.partial = entry->partial;
	for (size_t i = 0; i < rs_min(entry->debug_count, RS_COUNT(thread->context.debug)); i++)
		thread->context.debug[i] = entry->debug[i];
	return true;
}

static int take_entry(struct loader *loader, const struct rs_table *table,
		      const union rs_entry *entry)
{
	struct rs_image *image = loader->reader->image;
	bool sound = loader->reader->facts->recording;
	bool kept = true;

	if (table->type == RS_ENTRY_PROCESS && !sound)
		return take_process(loader->reader, &entry->process);
	if (table->type == RS_ENTRY_THREAD) {
		sound &= take_thread(loader, &entry->thread);
	} else if (table->type == RS_ENTRY_MAPPING) {
		sound &= rs_reader_is_pages(
			entry->mapping.range,
			image->mappings.count
				? image->mappings.at[image->mappings.count - 1].range.end
				: 0);
		kept = rs_array_push(&image->mappings, entry->mapping);
	} else if (table->type == RS_ENTRY_NOTE && entry->note.gap) {
		rs_notes_gap(&image->notes, entry->note.code, entry->note.tid, entry->note.address,
			     "%s", entry->note.message);
	} else if (table->type == RS_ENTRY_NOTE) {
		rs_notes_remark(&image->notes, entry->note.code, "%s", entry->note.message);
	} else if (table->type == RS_ENTRY_EXTENT) {
		sound &= rs_reader_is_pages(
				 entry->extent.range,
				 loader->extents.count
					 ? loader->extents.at[loader->extents.count - 1].range.end
					 : 0) &&
			 entry->extent.range.end >> RS_ADDRESS_BITS == 0;
		kept = rs_array_push(&loader->extents, entry->extent);
	} else if (table->type == RS_ENTRY_ATTACHMENT) {
		kept = rs_array_push(&loader->attachments, entry->attachment);
	} else if (table->type == RS_ENTRY_DEPOSITS) {
		image->deposits.listed = true;
		for (size_t i = 0; kept && i < entry->deposits.count; i++)
			kept = rs_array_push(&image->deposits, entry->deposits.at[i]);
	}
	if (!sound)
		return rs_reader_corrupt(loader->reader, "an entry of type %s is out of place",
					 table->name);
	return kept ? RS_OK : rs_fail_memory(loader->reader->err);
}

static int read_entries(struct loader *loader, struct rs_cursor contents)
{
	struct rs_reader *reader = loader->reader;
	void *aligned = rs_image_allocate(reader->image, contents.left);
	struct rs_header header;
	struct rs_cursor message;
	union rs_entry entry;

	if (!aligned)
		return rs_fail_memory(reader->err);
	for (contents.at = memcpy(aligned, contents.at, contents.left); contents.left > 0;) {
		struct rs_cursor ahead = contents;

		if (!rs_cursor_copy(&ahead, &header, sizeof header) ||
		    header.length < sizeof header || header.length % sizeof header != 0 ||
		    !rs_cursor_take(&contents, header.length, &message))
			return rs_reader_corrupt(reader, "its list of %s is cut short", "contents");
		const struct rs_table *table = rs_entry_table(header.type);

		if (table && rs_decode(table, message.at, message.left, &entry, reader->err) < 0)
			return rs_reader_corrupt(reader, "an entry of type %s makes no sense",
						 table->name);
		if (table && take_entry(loader, table, &entry) < 0)
			return reader->err->code;
	}
	return reader->facts->recording && reader->image->threads.count > 0
		       ? RS_OK
		       : rs_reader_corrupt(reader, "it names no %s", "process");
}

static int place_extents(struct loader *loader)
{
	struct rs_reader *reader = loader->reader;
	RS_AUTO_FREE struct rs_memory outline = { 0 };

	for (size_t i = 0; i < loader->extents.count; i++) {
		const struct rs_extent_entry *extent = &loader->extents.at[i];

		if (!rs_memory_add(&outline, (struct rs_extent){
						     extent->range,
						     extent->offset ? RS_PRESENT : RS_ZERO, NULL }))
			return rs_fail_memory(reader->err);
	}
	uint64_t bytes = rs_memory_present_size(&outline);
	uint64_t attached = 0;

	for (size_t i = 0; i < loader->attachments.count; i++)
		attached += rs_min(loader->attachments.at[i].size, UINT32_MAX);
	if (!rs_reader_can_hold(reader, bytes + attached)) {
		loader->placed = outline;
		outline = (struct rs_memory){ 0 };
		loader->buffer = malloc(RS_TILE);
		return loader->buffer ? rs_reader_begin_store(reader) : rs_fail_memory(reader->err);
	}
	if (rs_reader_spend(reader, bytes) < 0)
		return reader->err->code;
	return rs_mirror_place(&reader->image->mirror, &outline, &loader->placed)
		       ? RS_OK
		       : rs_fail_memory(reader->err);
}

static void add_checksum(struct loader *loader, uint32_t checksum)
{
	rs_bytes_append(&loader->checksums, &checksum, sizeof checksum);
}

static int read_extent(struct loader *loader, const struct rs_extent_entry *extent)
{
	struct rs_reader *reader = loader->reader;
	uint64_t at = extent->range.start;

	while (extent->offset != 0 && at < extent->range.end && !reader->input.ended) {
		uint8_t *bytes = reader->store
					 ? loader->buffer
					 : (uint8_t *)rs_mirror_at(&reader->image->mirror, at);
		uint64_t position = extent->offset + (at - extent->range.start);
		ssize_t got = rs_intake_read(&reader->input, position, bytes,
					     rs_min(extent->range.end, rs_tile_end(at)) - at);
		uint32_t checksum;

		if (got < 0)
			return (int)got;
		if (!reader->store)
			checksum = rs_reader_checksum(reader, bytes, (size_t)got);
		else if (rs_reader_store(reader, at, position, bytes, (size_t)got, &checksum) < 0)
			return reader->err->code;
		add_checksum(loader, checksum);
		at += rs_align_down((size_t)got, RS_PAGE);
		rs_reader_report(reader);
	}
	return extent->offset == 0 || rs_ranges_add(&loader->lost,
						    (struct rs_range){ at, extent->range.end })
		       ? RS_OK
		       : rs_fail_memory(reader->err);
}

static int read_attachment(struct loader *loader, const struct rs_attachment_entry *entry)
{
	struct rs_reader *reader = loader->reader;
	struct rs_cursor kept;

	if (rs_reader_keep(reader, entry->offset, entry->size, &kept) < 0)
		return reader->err->code;
	add_checksum(loader, rs_reader_checksum(reader, kept.at, kept.left));
	if (kept.left == entry->size &&
	    !rs_array_push(
		    &reader->image->attachments,
		    (struct rs_attachment){ entry->module, entry->kind, kept.at, kept.left }))
		return rs_fail_memory(reader->err);
	return RS_OK;
}

static int check_seal(struct loader *loader)
{
	struct rs_reader *reader = loader->reader;
	const Elf64_Phdr *last = &reader->segments.at[reader->segments.count - 1];
	struct rs_elf_note note;
	struct rs_cursor notes;
	struct rs_seal seal;

	if (!reader->input.ended &&
	    rs_reader_keep(reader, last->p_offset, last->p_filesz, &notes) < 0)
		return reader->err->code;
	if (reader->input.ended) {
		rs_reader_note_truncation(reader);
		return RS_OK;
	}
	if (!rs_note_next(&notes, &note) || !rs_note_is(&note, RS_NOTE_OWNER, RS_NOTE_SEAL) ||
	    !rs_cursor_copy(&note.content, &seal, sizeof seal) ||
	    seal.unreadable_count > RS_MOST_UNREADABLE ||
	    note.content.left < loader->checksums.count)
		return rs_reader_corrupt(reader, "its %s are missing", "checksums");
	if (seal.head_checksum != reader->head_checksum)
		return rs_reader_corrupt(reader, "the checksum of its %s is wrong", "headers");
	if (loader->checksums.count > 0 &&
	    memcmp(note.content.at, loader->checksums.at, loader->checksums.count) != 0)
		return rs_reader_corrupt(reader, "a checksum of its %s is wrong",
					 "memory or symbols");
	for (size_t i = 0; i < seal.unreadable_count; i++) {
		if (!rs_reader_is_pages(seal.unreadable[i], 0))
			return rs_reader_corrupt(reader, "its list of %s makes no sense",
						 "unreadable pages");
		if (!rs_ranges_add(&loader->lost, seal.unreadable[i]))
			return rs_fail_memory(reader->err);
	}
	return RS_OK;
}

static int settle_memory(struct loader *loader)
{
	struct rs_reader *reader = loader->reader;
	RS_AUTO_FREE struct rs_memory outline = { 0 };

	rs_ranges_normalise(&loader->lost);
	if (!rs_memory_add_outside(reader->store ? &outline : &reader->image->memory,
				   &loader->placed, &loader->lost))
		return rs_fail_memory(reader->err);
	return reader->store ? rs_reader_end_store(reader, &outline) : RS_OK;
}

int rs_read_recording(struct rs_reader *reader, struct rs_cursor contents)
{
	RS_CLEANUP(free_loader) struct loader loader = { .reader = reader };
	int status = read_entries(&loader, contents);

	if (status == RS_OK)
		status = place_extents(&loader);
	for (size_t i = 0; status == RS_OK && i < loader.extents.count; i++)
		status = read_extent(&loader, &loader.extents.at[i]);
	for (size_t i = 0; status == RS_OK && !reader->input.ended && i < loader.attachments.count;
	     i++)
		status = read_attachment(&loader, &loader.attachments.at[i]);
	if (status == RS_OK)
		status =
			loader.checksums.failed ? rs_fail_memory(reader->err) : check_seal(&loader);
	return status < 0 ? status : settle_memory(&loader);
}
