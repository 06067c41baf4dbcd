#include "librecord/core_notes.h"

#include <elf.h>
#include <stdio.h>
#include <sys/procfs.h>

#include "arch/arch.h"

void rs_note_append(struct rs_bytes *notes, const char *owner, uint32_t type, const void *content,
		    size_t size)
{
	Elf64_Nhdr header = { (uint32_t)strlen(owner) + 1, (uint32_t)size, type };

	notes->failed |= size > UINT32_MAX;
	rs_bytes_append(notes, &header, sizeof header);
	rs_bytes_append(notes, owner, header.n_namesz);
	rs_bytes_append(notes, NULL, -header.n_namesz % 4);
	rs_bytes_append(notes, content, size);
	rs_bytes_append(notes, NULL, -size % 4);
}

bool rs_note_next(struct rs_cursor *notes, struct rs_elf_note *note)
{
	Elf64_Nhdr header;

	if (!rs_cursor_copy(notes, &header, sizeof header) ||
	    !rs_cursor_take(notes, header.n_namesz, &note->owner) ||
	    !rs_cursor_skip(notes, -header.n_namesz % 4) ||
	    !rs_cursor_take(notes, header.n_descsz, &note->content))
		return false;
	rs_cursor_skip(notes, -header.n_descsz % 4);
	note->type = header.n_type;
	return true;
}

bool rs_note_is(const struct rs_elf_note *note, const char *owner, uint32_t type)
{
	return note->type == type && note->owner.left == strlen(owner) + 1 &&
	       memcmp(note->owner.at, owner, note->owner.left) == 0;
}

static void write_thread(const struct rs_image *image, const struct rs_thread *thread,
			 struct rs_bytes *notes)
{
	uint8_t area[RS_VECTORS_PORTABLE_SIZE];
	size_t size = rs_vectors_make_portable(&thread->context, &image->vector_layout, area);
	struct elf_prstatus status;

	memset(&status, 0, sizeof status);
	status.pr_pid = thread->tid;
	status.pr_fpvalid = size > 0;
	memcpy(status.pr_reg, &thread->context.general, sizeof status.pr_reg);
	rs_note_append(notes, "CORE", NT_PRSTATUS, &status, sizeof status);
	if (size > 0)
		rs_note_append(notes, "CORE", NT_FPREGSET, area, RS_VECTORS_LEAST);
	if (size > RS_VECTORS_LEAST)
		rs_note_append(notes, "LINUX", RS_NT_VECTORS, area, size);
}

static void write_files(const struct rs_mappings *mappings, struct rs_bytes *notes)
{
	RS_CLEANUP(rs_bytes_free) struct rs_bytes table = { 0 };
	uint64_t head[] = { 0, RS_PAGE };

	for (size_t i = 0; i < mappings->count; i++)
		head[0] += mappings->at[i].name[0] == '/';
	rs_bytes_append(&table, head, sizeof head);
	for (const struct rs_mapping *mapping = mappings->at; mapping < rs_array_end(mappings);
	     mapping++)
		if (mapping->name[0] == '/')
			rs_bytes_append(&table,
					(uint64_t[]){ mapping->range.start, mapping->range.end,
						      mapping->offset / RS_PAGE },
					3 * RS_WORD);
	for (size_t i = 0; i < mappings->count; i++)
		if (mappings->at[i].name[0] == '/')
			rs_bytes_append(&table, mappings->at[i].name,
					strlen(mappings->at[i].name) + 1);
	notes->failed |= table.failed;
	rs_note_append(notes, "CORE", NT_FILE, table.at, table.count);
}

void rs_core_notes_write(const struct rs_image *image, struct rs_bytes *notes)
{
	struct elf_prpsinfo process;
	size_t auxv = 0;

	memset(&process, 0, sizeof process);
	process.pr_pid = image->pid;
	process.pr_sname = 'R';
	snprintf(process.pr_fname, sizeof process.pr_fname, "%.15s", image->name);
	snprintf(process.pr_psargs, sizeof process.pr_psargs, "%s", image->name);
	rs_note_append(notes, "CORE", NT_PRPSINFO, &process, sizeof process);
	while (auxv + 2 < RS_COUNT(image->auxv) && image->auxv[auxv] != AT_NULL)
		auxv += 2;
	rs_note_append(notes, "CORE", NT_AUXV, image->auxv, (auxv + 2) * RS_WORD);
	write_files(&image->mappings, notes);
	for (size_t i = 0; i < image->threads.count; i++)
		write_thread(image, &image->threads.at[i], notes);
}

static int corrupt(const char *what, struct rs_error *err)
{
	return rs_fail(
		err, RS_ECORRUPT,
		"the file is corrupt: its note about %s makes no sense; get another copy of it",
		what);
}

static int read_files(struct rs_cursor in, struct rs_mappings *files, struct rs_error *err)
{
	struct rs_cursor table;
	struct rs_cursor name;
	uint64_t count;
	uint64_t unit;

	if (!rs_cursor_u64(&in, &count) || !rs_cursor_u64(&in, &unit) || count > in.left ||
	    !rs_cursor_take(&in, count * 3 * RS_WORD, &table))
		return corrupt("mapped files", err);
	for (struct rs_mapping file = { 0 };
	     rs_cursor_copy(&table, &file.range, sizeof file.range) &&
	     rs_cursor_u64(&table, &file.offset);) {
		if (in.left == 0 || !memchr(in.at, '\0', in.left) ||
		    !rs_cursor_until(&in, '\0', &name))
			return corrupt("mapped files", err);
		file.offset *= unit;
		file.name = (const char *)name.at;
		if (!rs_array_push(files, file))
			return rs_fail_memory(err);
	}
	return RS_OK;
}

static int read_thread(struct rs_cursor in, struct rs_image *image, struct rs_error *err)
{
	struct rs_thread thread = { .context.groups = RS_GROUPS_GENERAL };
	struct elf_prstatus status;

	if (!rs_cursor_copy(&in, &status, sizeof status))
		return corrupt("a thread", err);
	thread.tid = status.pr_pid;
	memcpy(&thread.context.general, status.pr_reg, sizeof status.pr_reg);
	return rs_array_push(&image->threads, thread) ? RS_OK : rs_fail_memory(err);
}

/* It belongs to the thread before it. */
static void read_vector_state(struct rs_cursor in, struct rs_image *image)
{
	struct rs_context *context =
		image->threads.count ? &image->threads.at[image->threads.count - 1].context : NULL;

	if (!context || in.left < RS_VECTORS_LEAST || in.left <= context->vectors_size)
		return;
	context->vectors = in.at;
	context->vectors_size = (uint32_t)in.left;
	context->groups |= RS_GROUPS_VECTOR;
	if (image->vector_layout.useful_size < in.left)
		rs_vector_layout_guess(in.at, in.left, &image->vector_layout);
}

int rs_core_notes_read(struct rs_cursor notes, struct rs_image *image, struct rs_mappings *files,
		       struct rs_error *err)
{
	struct elf_prpsinfo process;
	int status = RS_OK;

	for (struct rs_elf_note note; status == RS_OK && notes.left >= sizeof(Elf64_Nhdr);) {
		if (!rs_note_next(&notes, &note))
			return corrupt("a thread or the process", err);
		if (note.owner.left == 0) {
			rs_notes_gap(&image->notes, "core-damaged", 0, 0,
				     "the core is damaged: some of its notes are zeroes, so "
				     "threads may be missing; get another copy");
		} else if (rs_note_is(&note, "CORE", NT_PRSTATUS)) {
			status = read_thread(note.content, image, err);
		} else if (rs_note_is(&note, "CORE", NT_FPREGSET) ||
			   rs_note_is(&note, "LINUX", RS_NT_VECTORS)) {
			read_vector_state(note.content, image);
		} else if (rs_note_is(&note, "LINUX", RS_NT_VECTOR_LAYOUT)) {
			rs_vector_layout_read(note.content, &image->vector_layout);
		} else if (rs_note_is(&note, "CORE", NT_FILE)) {
			status = read_files(note.content, files, err);
		} else if (rs_note_is(&note, "CORE", NT_AUXV)) {
			rs_cursor_copy(&note.content, image->auxv,
				       rs_min(note.content.left, sizeof image->auxv - 2 * RS_WORD));
		} else if (rs_note_is(&note, "CORE", NT_PRPSINFO) &&
			   rs_cursor_copy(&note.content, &process, sizeof process)) {
			image->pid = process.pr_pid;
			snprintf(image->name, sizeof image->name, "%.16s", process.pr_fname);
		}
	}
	return status;
}
