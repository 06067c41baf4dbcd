#include "librecord/layout.h"

#include <elf.h>

#include "arch/arch.h"
#include "librecord/core_notes.h"
#include "libscan/stacks.h"

/* Zeroes up to this long are a hole within a segment. Debuggers are slow with many segments. */
#define LONGEST_HOLE RS_MIB

struct maker {
	struct rs_layout *layout;
	struct rs_subject *subject;
	const struct rs_gathering *gathering;
	struct {
		RS_ARRAY_OF(Elf64_Phdr);
	} segments;
	uint64_t end;       /* of the data so far */
	uint64_t checksums; /* how many the seal needs */
	struct rs_bytes entries;
	struct rs_error *err;
};

static bool place_run(struct maker *maker, const struct rs_mapping *mapping, struct rs_extent run)
{
	Elf64_Phdr *last =
		maker->segments.count ? &maker->segments.at[maker->segments.count - 1] : NULL;
	struct rs_extent_entry entry = { .range = run.range };
	bool present = run.content == RS_PRESENT;

	if (!last || last->p_vaddr < mapping->range.start ||
	    last->p_vaddr + last->p_memsz != run.range.start ||
	    (present && last->p_memsz - last->p_filesz > LONGEST_HOLE)) {
		Elf64_Phdr segment = { .p_type = PT_LOAD,
				       .p_flags = (mapping->access & RS_READ ? PF_R : 0U) |
						  (mapping->access & RS_WRITE ? PF_W : 0U) |
						  (mapping->access & RS_EXECUTE ? PF_X : 0U),
				       .p_offset = maker->end,
				       .p_vaddr = run.range.start,
				       .p_align = RS_PAGE };

		if (!rs_array_push(&maker->segments, segment))
			return false;
		last = &maker->segments.at[maker->segments.count - 1];
	}
	if (present)
		entry.offset = last->p_offset + last->p_memsz;
	last->p_memsz += rs_range_size(run.range);
	if (present) {
		last->p_filesz = last->p_memsz;
		maker->end = last->p_offset + last->p_filesz;
		maker->checksums += (run.range.end - 1) / RS_TILE - run.range.start / RS_TILE + 1;
	}
	return rs_array_push(&maker->layout->extents, entry);
}

static int place_data(struct maker *maker, uint64_t data_at)
{
	const struct rs_mappings *mappings = &maker->subject->image->mappings;
	const struct rs_attachments *attachments = &maker->gathering->attachments;

	maker->segments.count = maker->layout->extents.count = 0;
	maker->end = data_at;
	maker->checksums = attachments->count;
	for (size_t i = 0; i < mappings->count; i++) {
		struct rs_range rest = mappings->at[i].range;

		for (struct rs_extent run; rs_memory_next(&maker->gathering->memory, &rest, &run);)
			if (run.content != RS_MISSING && !place_run(maker, &mappings->at[i], run))
				return rs_fail_memory(maker->err);
	}
	maker->layout->attachments_at = maker->end;
	for (size_t i = 0; i < attachments->count; i++)
		maker->end += rs_align_up(attachments->at[i].size, RS_WORD);
	maker->layout->seal_at = maker->end;
	return RS_OK;
}

static void put(struct maker *maker, enum rs_entry_type type, const void *body)
{
	struct rs_bytes *entries = &maker->entries;
	int length = !entries->failed && rs_array_reserve(entries, entries->count + RS_MAX_MESSAGE)
			     ? rs_encode(rs_entry_table(type), body, entries->at + entries->count,
					 RS_MAX_MESSAGE, maker->err)
			     : -1;

	entries->failed = length < 0;
	entries->count += length < 0 ? 0 : (size_t)length;
}

static void put_threads(struct maker *maker)
{
	const struct rs_threads *threads = &maker->subject->image->threads;
	struct rs_stacks stacks;

	for (const struct rs_thread *thread = threads->at; thread < rs_array_end(threads);
	     thread++) {
		const struct rs_context *context = &thread->context;

		put(maker, RS_ENTRY_THREAD,
		    &(struct rs_thread_entry){
			    thread->tid, thread->name, thread->main, context->groups,
			    context->partial, context->debug,
			    context->groups & RS_GROUP_DEBUG ? RS_COUNT(context->debug) : 0 });
		maker->entries.failed |=
			rs_stacks_find(maker->subject, thread, &stacks, maker->err) < 0;
		for (size_t i = 0; i < stacks.count; i++)
			put(maker, RS_ENTRY_STACK,
			    &(struct rs_stack_entry){ thread->tid, stacks.at[i].kind,
						      stacks.at[i].live });
	}
}

/* One entry at least, which tells an empty list from an unknown one. */
static void put_deposits(struct maker *maker, const struct rs_deposits *deposits)
{
	const size_t most = RS_MAX_MESSAGE / 2 / sizeof *deposits->at;

	for (size_t done = 0; done == 0 || done < deposits->count; done += most)
		put(maker, RS_ENTRY_DEPOSITS,
		    &(struct rs_deposits_entry){ deposits->count ? deposits->at + done : NULL,
						 rs_min(deposits->count - done, most) });
}

static void put_entries(struct maker *maker, const struct rs_process_entry *process)
{
	const struct rs_image *image = maker->subject->image;
	const struct rs_modules *modules = maker->subject->modules;
	const struct rs_attachments *attachments = &maker->gathering->attachments;
	uint64_t offset = maker->layout->attachments_at;

	maker->entries.count = 0;
	put(maker, RS_ENTRY_PROCESS, process);
	put_threads(maker);
	if (process->all_memory && image->deposits.listed)
		put_deposits(maker, &image->deposits);
	for (size_t i = 0; i < image->mappings.count; i++)
		put(maker, RS_ENTRY_MAPPING, &image->mappings.at[i]);
	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		put(maker, RS_ENTRY_MODULE,
		    &(struct rs_module_entry){ module->range, module->bias, module->path,
					       module->build_id, module->build_id_size });
	}
	for (const struct rs_note *note = image->notes.at; note < rs_array_end(&image->notes);
	     note++)
		put(maker, RS_ENTRY_NOTE,
		    &(struct rs_note_entry){ note->code, note->message, note->gap, note->tid,
					     note->address });
	for (size_t i = 0; i < maker->layout->extents.count; i++)
		put(maker, RS_ENTRY_EXTENT, &maker->layout->extents.at[i]);
	for (size_t i = 0; i < attachments->count; i++) {
		const struct rs_attachment *attachment = &attachments->at[i];

		put(maker, RS_ENTRY_ATTACHMENT,
		    &(struct rs_attachment_entry){ attachment->module, attachment->kind, offset,
						   attachment->size });
		offset += rs_align_up(attachment->size, RS_WORD);
	}
}

static void make_head(struct maker *maker)
{
	RS_CLEANUP(rs_bytes_free) struct rs_bytes notes = { 0 };
	struct rs_bytes *head = &maker->layout->head;
	size_t count = maker->segments.count + 2;
	bool extended = count >= PN_XNUM; /* the number then stands in a section header */
	Elf64_Shdr section = { .sh_size = 1, .sh_info = (uint32_t)count };
	Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					   ELFDATA2LSB, EV_CURRENT },
			      .e_type = ET_CORE,
			      .e_machine = RS_ELF_MACHINE,
			      .e_version = EV_CURRENT,
			      .e_phoff = sizeof header + (extended ? sizeof section : 0),
			      .e_shoff = extended ? sizeof header : 0,
			      .e_ehsize = sizeof header,
			      .e_phentsize = sizeof(Elf64_Phdr),
			      .e_phnum = (uint16_t)rs_min(count, PN_XNUM),
			      .e_shentsize = extended ? sizeof section : 0,
			      .e_shnum = extended };

	rs_core_notes_write(maker->subject->image, &notes);
	rs_note_append(&notes, RS_NOTE_OWNER, RS_NOTE_CONTENTS, maker->entries.at,
		       maker->entries.count);
	Elf64_Phdr first = { .p_type = PT_NOTE,
			     .p_offset = header.e_phoff + count * sizeof first,
			     .p_filesz = notes.count,
			     .p_align = 4 };
	Elf64_Phdr last = { .p_type = PT_NOTE,
			    .p_offset = maker->layout->seal_at,
			    .p_filesz = sizeof(Elf64_Nhdr) + rs_align_up(sizeof RS_NOTE_OWNER, 4) +
					sizeof(struct rs_seal) +
					maker->checksums * sizeof(uint32_t),
			    .p_align = 4 };

	head->count = 0;
	head->failed |= notes.failed || maker->entries.failed;
	rs_bytes_append(head, &header, sizeof header);
	rs_bytes_append(head, &section, header.e_shentsize);
	rs_bytes_append(head, &first, sizeof first);
	rs_bytes_append(head, maker->segments.at, maker->segments.count * sizeof first);
	rs_bytes_append(head, &last, sizeof last);
	rs_bytes_append(head, notes.at, notes.count);
}

int rs_layout_make(struct rs_layout *layout, struct rs_subject *subject,
		   const struct rs_gathering *gathering, const struct rs_process_entry *process,
		   struct rs_error *err)
{
	struct maker maker = {
		.layout = layout, .subject = subject, .gathering = gathering, .err = err
	};
	int status = RS_OK;

	/* Twice: the offsets depend on the size of the head, which does not depend on them. */
	for (int pass = 0; status == RS_OK && pass < 2; pass++) {
		status = place_data(&maker, rs_align_up(layout->head.count + 1, RS_PAGE));
		put_entries(&maker, process);
		make_head(&maker);
	}
	rs_array_free(&maker.segments);
	rs_bytes_free(&maker.entries);
	return status == RS_OK && layout->head.failed ? rs_fail_memory(err) : status;
}

void rs_layout_free(struct rs_layout *layout)
{
	rs_bytes_free(&layout->head);
	rs_array_free(&layout->extents);
}
