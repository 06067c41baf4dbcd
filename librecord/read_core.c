/* Core files of the kernel's and of gdb's, from which the image has to be inferred. */

#include "arch/arch.h"
#include "librecord/core_gaps.h"
#include "librecord/reader.h"

static struct rs_range range_of(const Elf64_Phdr *segment)
{
	return (struct rs_range){ segment->p_vaddr, segment->p_vaddr + segment->p_memsz };
}

/* Only reading a core tells how much of it is not zero, so it is held for as long as it fits. */
static int turn_to_store(struct rs_reader *reader)
{
	struct rs_image *image = reader->image;
	RS_AUTO_FREE struct rs_memory placed = image->memory;
	uint32_t checksum;

	image->memory = (struct rs_memory){ 0 };
	if (rs_reader_begin_store(reader) < 0)
		return reader->err->code;
	for (const struct rs_held *run = reader->held.at; run < rs_array_end(&reader->held); run++)
		if (rs_file_store_add(reader->store, run->range.start, run->position,
				      rs_mirror_at(&image->mirror, run->range.start),
				      rs_range_size(run->range), &checksum) < 0)
			return reader->err->code;
	for (size_t i = 0; i < placed.count; i++)
		if (!rs_memory_add(
			    &image->memory,
			    (struct rs_extent){ placed.at[i].range, placed.at[i].content, NULL }))
			return rs_fail_memory(reader->err);
	rs_mirror_free(&image->mirror);
	rs_array_free(&reader->held);
	reader->room += reader->held_bytes;
	reader->held_bytes = 0;
	return rs_reader_spend(reader, rs_file_store_size(reader->store));
}

static int keep_run(struct rs_reader *reader, struct rs_extent run, uint64_t position,
		    const uint8_t *bytes)
{
	size_t size = rs_range_size(run.range);
	uint32_t checksum;

	if (reader->store && !rs_memory_add(&reader->image->memory, run))
		return rs_fail_memory(reader->err);
	if (run.content != RS_PRESENT)
		return RS_OK;
	if (reader->store)
		return rs_reader_store(reader, run.range.start, position, bytes, size, &checksum);
	memcpy((void *)rs_mirror_at(&reader->image->mirror, run.range.start), bytes, size);
	rs_reader_checksum(reader, bytes, size);
	reader->held_bytes += size;
	return rs_array_push(&reader->held, (struct rs_held){ run.range, position })
		       ? rs_reader_spend(reader, size)
		       : rs_fail_memory(reader->err);
}

/* Keeps only the pages that are not zero: a core has every page of a mapping, touched or not. */
static int keep_piece(struct rs_reader *reader, uint64_t address, uint64_t position,
		      const uint8_t *bytes, size_t size)
{
	RS_AUTO_FREE struct rs_memory outline = { 0 };

	for (size_t at = 0, run; at < size; at += run) {
		bool zero;

		run = rs_alike_pages(bytes + at, size - at, &zero);
		if (!rs_memory_add(&outline,
				   (struct rs_extent){ { address + at, address + at + run },
						       zero ? RS_ZERO : RS_PRESENT,
						       NULL }))
			return rs_fail_memory(reader->err);
	}
	uint64_t to_hold = reader->held_bytes + rs_memory_present_size(&outline);

	if ((!reader->store && !rs_reader_can_hold(reader, to_hold) && turn_to_store(reader) < 0) ||
	    rs_reader_spend(reader, outline.count * sizeof *outline.at) < 0)
		return reader->err->code;
	if (!reader->store &&
	    !rs_mirror_place(&reader->image->mirror, &outline, &reader->image->memory))
		return rs_fail_memory(reader->err);
	for (size_t i = 0; i < outline.count; i++) {
		uint64_t at = outline.at[i].range.start - address;

		if (keep_run(reader, outline.at[i], position + at, bytes + at) < 0)
			return reader->err->code;
	}
	return RS_OK;
}

static int read_load(struct rs_reader *reader, const Elf64_Phdr *segment, uint8_t *buffer)
{
	uint64_t end = segment->p_vaddr +
		       rs_align_down(rs_min(segment->p_filesz, segment->p_memsz), RS_PAGE);

	for (uint64_t at = segment->p_vaddr;
	     !reader->input.ended && at < end && end >> RS_ADDRESS_BITS == 0;
	     at = rs_tile_end(at)) {
		uint64_t position = segment->p_offset + (at - segment->p_vaddr);
		ssize_t got = rs_intake_read(&reader->input, position, buffer,
					     rs_min(end, rs_tile_end(at)) - at);

		if (got < 0 || keep_piece(reader, at, position, buffer,
					  rs_align_down((size_t)got, RS_PAGE)) < 0)
			return reader->err->code;
		rs_reader_report(reader);
	}
	return RS_OK;
}

static int list_segments(struct rs_reader *reader)
{
	struct rs_mappings *mappings = &reader->image->mappings;

	for (size_t i = 0; i < reader->segments.count; i++) {
		const Elf64_Phdr *segment = &reader->segments.at[i];
		struct rs_mapping mapping = { .range = range_of(segment),
					      .access = (segment->p_flags & PF_R ? RS_READ : 0U) |
							(segment->p_flags & PF_W ? RS_WRITE : 0U) |
							(segment->p_flags & PF_X ? RS_EXECUTE : 0U),
					      .name = "" };

		if (segment->p_type != PT_NOTE &&
		    (segment->p_type != PT_LOAD || segment->p_filesz > segment->p_memsz))
			return rs_reader_corrupt(reader, "its list of %s makes no sense",
						 "segments");
		if (segment->p_type == PT_LOAD && segment->p_memsz > 0 &&
		    !rs_array_push(mappings, mapping))
			return rs_fail_memory(reader->err);
	}
	rs_array_sort(mappings, rs_range_compare);
	for (size_t i = 0; i < mappings->count; i++)
		if (!rs_reader_is_pages(mappings->at[i].range,
					i > 0 ? mappings->at[i - 1].range.end : 0))
			return rs_reader_corrupt(reader, "its %s overlap or are not whole pages",
						 "segments");
	return RS_OK;
}

static bool add_part(struct rs_mappings *mappings, struct rs_mapping whole, struct rs_range part)
{
	if (rs_mapping_has_file(&whole))
		whole.offset += part.start - whole.range.start;
	whole.range = part;
	return part.start >= part.end || rs_array_push(mappings, whole);
}

/* Adds the parts of `whole` that lie outside `others`. */
static bool add_outside(struct rs_mappings *mappings, struct rs_mapping whole,
			const struct rs_mappings *others)
{
	uint64_t from = whole.range.start;

	for (size_t i = rs_array_search(others, from);
	     i < others->count && others->at[i].range.start < whole.range.end; i++) {
		if (!add_part(mappings, whole,
			      (struct rs_range){ from, others->at[i].range.start }))
			return false;
		from = others->at[i].range.end;
	}
	return add_part(mappings, whole, (struct rs_range){ from, whole.range.end });
}

static bool add_file(struct rs_mappings *mappings, struct rs_mapping file,
		     const struct rs_mappings *segments)
{
	for (size_t i = rs_array_search(segments, file.range.start);
	     i < segments->count && segments->at[i].range.start < file.range.end; i++) {
		file.access = segments->at[i].access;
		if (!add_part(mappings, file, rs_range_overlap(file.range, segments->at[i].range)))
			return false;
	}
	/* gdb leaves out what the file has, and with it whether that is code. */
	file.access = RS_READ | RS_EXECUTE;
	return add_outside(mappings, file, segments);
}

/* .NET's createdump joins neighbours into one segment, and writes only parts of some. */
static int name_files(struct rs_reader *reader)
{
	struct rs_mappings *mappings = &reader->image->mappings;
	const struct rs_mappings *files = &reader->files;
	struct rs_mappings segments = *mappings;
	bool done = true;

	rs_array_sort(&reader->files, rs_range_compare);
	for (size_t i = 0; i < files->count; i++)
		if (!rs_reader_is_pages(files->at[i].range, i > 0 ? files->at[i - 1].range.end : 0))
			return rs_reader_corrupt(reader, "its %s overlap or are not whole pages",
						 "mapped files");
	*mappings = (struct rs_mappings){ 0 };
	for (size_t i = 0; done && i < files->count; i++)
		done = add_file(mappings, files->at[i], &segments);
	for (size_t i = 0; done && i < segments.count; i++)
		done = add_outside(mappings, segments.at[i], files);
	rs_array_free(&segments);
	rs_array_sort(mappings, rs_range_compare);
	return done ? RS_OK : rs_fail_memory(reader->err);
}

static void name_mapping_at(struct rs_image *image, uint64_t address, const char *name)
{
	struct rs_mapping *mapping =
		(struct rs_mapping *)rs_mappings_find(&image->mappings, address);

	if (mapping && mapping->name[0] == '\0')
		mapping->name = name;
}

static int note_gaps(struct rs_reader *reader, bool from_gdb)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges listed = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges empty = { 0 };

	for (size_t i = 0; i < reader->segments.count; i++) {
		const Elf64_Phdr *segment = &reader->segments.at[i];

		if (segment->p_type == PT_LOAD &&
		    (!rs_ranges_add(&listed, range_of(segment)) ||
		     (segment->p_filesz == 0 && !rs_ranges_add(&empty, range_of(segment)))))
			return rs_fail_memory(reader->err);
	}
	rs_ranges_normalise(&listed);
	rs_ranges_normalise(&empty);
	if (from_gdb)
		rs_notes_remark(
			&reader->image->notes, "core-from-gdb",
			"gdb does not say what it left out of this core, so that is inferred "
			"from the process's files, code and pointers");
	return rs_core_note_gaps(reader->image, &listed, &empty, from_gdb)
		       ? RS_OK
		       : rs_fail_memory(reader->err);
}

static int infer_the_rest(struct rs_reader *reader, bool from_gdb)
{
	struct rs_image *image = reader->image;

	name_mapping_at(image, rs_image_auxv(image, AT_RANDOM), "[stack]");
	name_mapping_at(image, rs_image_auxv(image, AT_SYSINFO_EHDR), "[vdso]");
	name_mapping_at(image, UINT64_C(0xffffffffff600000), "[vsyscall]");
	for (size_t i = 0; i < image->threads.count; i++) {
		image->threads.at[i].main = image->threads.at[i].tid == image->pid;
		memcpy(image->threads.at[i].name, image->name, sizeof image->name);
	}
	image->all_memory = true;
	return note_gaps(reader, from_gdb);
}

static int read_late_notes(struct rs_reader *reader, const Elf64_Phdr *segment)
{
	struct rs_elf_note note;
	struct rs_cursor notes;

	if (rs_reader_keep(reader, segment->p_offset, segment->p_filesz, &notes) < 0)
		return reader->err->code;
	rs_reader_checksum(reader, notes.at, notes.left);
	size_t whole = 0;

	for (struct rs_cursor rest = notes; rs_note_next(&rest, &note);
	     whole = notes.left - rest.left)
		if (rs_note_is(&note, RS_NOTE_OWNER, RS_NOTE_SEAL))
			return rs_reader_corrupt(reader,
						 "it is a recording, but its list of %s is lost",
						 "contents");
	if (reader->input.ended)
		notes.left = whole;
	return rs_core_notes_read(notes, reader->image, &reader->files, reader->err);
}

static int stream_memory(struct rs_reader *reader)
{
	RS_AUTO_FREE struct rs_memory outline = reader->image->memory;

	reader->image->memory = (struct rs_memory){ 0 };
	return rs_reader_end_store(reader, &outline);
}

int rs_read_core(struct rs_reader *reader, size_t first_segment)
{
	RS_AUTO_FREE uint8_t *buffer = malloc(RS_TILE);
	int status = buffer ? list_segments(reader) : rs_fail_memory(reader->err);

	for (size_t i = first_segment;
	     status == RS_OK && !reader->input.ended && i < reader->segments.count; i++) {
		const Elf64_Phdr *segment = &reader->segments.at[i];

		if (segment->p_type == PT_LOAD)
			status = read_load(reader, segment, buffer);
		else if (segment->p_type == PT_NOTE)
			status = read_late_notes(reader, segment);
	}
	if (status < 0 || (reader->store && stream_memory(reader) < 0))
		return reader->err->code;
	if (reader->image->threads.count == 0 && reader->input.ended)
		return rs_reader_cut(
			reader, "memory, and so ends before the notes that describe its threads");
	if (reader->image->threads.count == 0)
		return rs_reader_corrupt(reader, "it describes no %s", "thread");
	if (reader->input.ended)
		rs_reader_note_truncation(reader);
	return name_files(reader) < 0 ? reader->err->code
				      : infer_the_rest(reader, first_segment == 0);
}
