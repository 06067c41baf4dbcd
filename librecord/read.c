#include "librecord/read.h"

#include <zlib.h>

#include "librecord/reader.h"

enum {
	MOST_SEGMENTS = 1 << 24,
	FRAMES_SHARE = 16 /* of the room, for their list */
};

static int check_header(const Elf64_Ehdr *header, size_t size, struct rs_error *err)
{
	static const struct {
		const char *magic;
		const char *tool;
	} others[] = { { "\x1f\x8b", "gunzip" },
		       { "\xfd"
			 "7zXZ",
			 "unxz" },
		       { "\x04\x22\x4d\x18", "unlz4" } };

	for (size_t i = 0; i < RS_COUNT(others); i++)
		if (memcmp(header->e_ident, others[i].magic, strlen(others[i].magic)) == 0)
			return rs_fail(
				err, RS_EUNSUPPORTED,
				"the file is compressed, but not with zstd; run %s on it first",
				others[i].tool);
	if (size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return rs_fail(
			err, RS_ECORRUPT,
			"the file is %s; give one from `rootscan record`, gcore or the kernel",
			size == 0 ? "empty" : "neither a recording nor a core file");
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_machine != RS_ELF_MACHINE)
		return rs_fail(err, RS_EUNSUPPORTED,
			       "the file is of another architecture (%s), and rootscan reads "
			       "only " RS_ARCH_NAME "; use a debugger for that one",
			       header->e_machine == EM_AARCH64           ? "AArch64"
			       : header->e_ident[EI_CLASS] == ELFCLASS32 ? "32-bit"
									 : "not a known one");
	if (header->e_type != ET_CORE)
		return rs_fail(err, RS_ECORRUPT,
			       "the file is a program or library, not a core file; give a PID, a "
			       "recording or a core");
	if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phoff < sizeof *header ||
	    header->e_phoff > RS_MIB)
		return rs_fail(err, RS_ECORRUPT,
			       "the file is corrupt: its ELF header makes no sense; get another "
			       "copy of it");
	return RS_OK;
}

/* Reads on from where we are, and adds that to the head's checksum. */
static ssize_t read_head(struct rs_reader *reader, void *into, size_t size)
{
	ssize_t got = rs_intake_read(&reader->input, reader->input.position, into, size);

	if (got > 0)
		reader->head_checksum = (uint32_t)crc32_z(reader->head_checksum, into, (size_t)got);
	return got;
}

static int compare_offsets(const void *left, const void *right)
{
	const Elf64_Phdr *a = left;
	const Elf64_Phdr *b = right;

	return a->p_offset != b->p_offset ? rs_compare(a->p_offset, b->p_offset)
					  : rs_compare(a->p_filesz, b->p_filesz);
}

static int read_segments(struct rs_reader *reader)
{
	Elf64_Ehdr header = { 0 };
	Elf64_Phdr segment;
	uint64_t first_data = UINT64_MAX;
	ssize_t got = read_head(reader, &header, sizeof header);

	if (got >= 0 && got < (ssize_t)sizeof header &&
	    (reader->input.within_frame || memcmp(header.e_ident, ELFMAG, SELFMAG) == 0))
		return rs_reader_cut(reader, "first bytes");
	if (got < 0 || check_header(&header, (size_t)got, reader->err) < 0)
		return reader->err->code;
	while (got > 0 && reader->input.position < header.e_phoff)
		got = read_head(reader, &segment,
				rs_min(sizeof segment, header.e_phoff - reader->input.position));
	/* A large number stands in a section header, perhaps at the file's end; but the headers
	 * also end where the first data begins. */
	while (header.e_phnum == PN_XNUM ? reader->input.position + sizeof segment <= first_data
					 : reader->segments.count < header.e_phnum) {
		got = read_head(reader, &segment, sizeof segment);
		if (got < 0 || rs_reader_spend(reader, sizeof segment) < 0)
			return reader->err->code;
		if (got < (ssize_t)sizeof segment || reader->segments.count == MOST_SEGMENTS)
			return rs_reader_cut(reader, "list of segments");
		if (segment.p_filesz > 0)
			first_data = rs_min(first_data, segment.p_offset);
		if (!rs_array_push(&reader->segments, segment))
			return rs_fail_memory(reader->err);
	}
	rs_array_sort(&reader->segments, compare_offsets);
	return RS_OK;
}

static int read_all(struct rs_reader *reader)
{
	struct rs_cursor notes;

	if (read_segments(reader) < 0)
		return reader->err->code;
	/* gdb writes its notes last. */
	if (reader->segments.count == 0 || reader->segments.at[0].p_type != PT_NOTE)
		return rs_read_core(reader, 0);
	if (rs_reader_keep(reader, reader->segments.at[0].p_offset, reader->segments.at[0].p_filesz,
			   &notes) < 0)
		return reader->err->code;
	if (reader->input.ended)
		return rs_reader_cut(reader, "notes, before any memory");
	reader->head_checksum = (uint32_t)crc32_z(reader->head_checksum, notes.at, notes.left);
	rs_reader_checksum(reader, notes.at, notes.left);
	if (rs_core_notes_read(notes, reader->image, &reader->files, reader->err) < 0)
		return reader->err->code;
	for (struct rs_elf_note note; rs_note_next(&notes, &note);)
		if (rs_note_is(&note, RS_NOTE_OWNER, RS_NOTE_CONTENTS))
			return rs_read_recording(reader, note.content);
	return rs_read_core(reader, 1);
}

int rs_file_read(const struct rs_file_plan *plan, struct rs_image *image,
		 struct rs_file_facts *facts, struct rs_error *err)
{
	RS_AUTO_FREE struct rs_reader *reader = calloc(1, sizeof *reader);

	if (!reader)
		return rs_fail_memory(err);
	*facts = (struct rs_file_facts){ .provenance.snapshot = "core" };
	reader->image = image;
	reader->facts = facts;
	reader->plan = plan;
	reader->room = image->room = plan->room;
	reader->input.most_frames = plan->room / FRAMES_SHARE / sizeof(struct rs_zstd_frame);
	reader->err = err;
	int status = rs_intake_open(&reader->input, plan->fd, err);

	if (status == RS_OK)
		status = read_all(reader);
	if (status == RS_OK)
		status = rs_intake_finish(&reader->input);
	rs_intake_free(&reader->input);
	rs_array_free(&reader->segments);
	rs_array_free(&reader->files);
	rs_array_free(&reader->held);
	return status;
}

const struct rs_note *rs_file_loss(const struct rs_image *image)
{
	/* The gravest first. */
	static const char *const codes[] = { "file-truncated", "core-damaged", "core-filtered" };

	for (size_t k = 0; k < RS_COUNT(codes); k++)
		for (size_t i = 0; i < image->notes.count; i++)
			if (strcmp(image->notes.at[i].code, codes[k]) == 0)
				return &image->notes.at[i];
	return NULL;
}
