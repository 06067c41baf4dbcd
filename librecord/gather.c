#include "librecord/gather.h"

#include "arch/arch.h"
#include "libimage/elf/module_files.h"
#include "libscan/stacks.h"
#include "libscan/tcb.h"
#include "libscan/thread_lists.h"

#define LARGEST_DWARF_FILE (512 * RS_MIB)

static int add_pages(struct rs_ranges *pages, struct rs_range range, struct rs_error *err)
{
	return rs_ranges_add(pages, (struct rs_range){ rs_align_down(range.start, RS_PAGE),
						       rs_align_up(range.end, RS_PAGE) })
		       ? RS_OK
		       : rs_fail_memory(err);
}

/* Asks what `threads` and `roots` would, so that the image learns which pages and names they use.
 */
static int rehearse(struct rs_subject *subject, struct rs_ranges *stack_pages, struct rs_error *err)
{
	const struct rs_threads *threads = &subject->image->threads;
	RS_AUTO_FREE struct rs_frames frames = { 0 };
	struct rs_symbol symbol;
	struct rs_stacks stacks;
	int status = RS_OK;

	for (size_t t = 0; status == RS_OK && t < threads->count; t++) {
		uint64_t tcb = rs_thread_pointer(&threads->at[t].context);

		status = rs_stacks_find(subject, &threads->at[t], &stacks, err);
		if (status == RS_OK)
			status = rs_subject_unwind(subject, &threads->at[t], &frames, err);
		for (size_t i = 0; status == RS_OK && i < frames.count; i++)
			rs_modules_symbol(subject->modules, rs_frame_site(&frames.at[i]), &symbol);
		for (size_t i = 0; status == RS_OK && i <= stacks.count; i++) {
			struct rs_range range =
				i < stacks.count ? stacks.at[i].live
						 : (struct rs_range){ tcb, tcb + RS_TCB_SIZE };

			status = add_pages(stack_pages, range, err);
		}
	}
	RS_CLEANUP(rs_listed_free) struct rs_listed absent = { 0 };

	if (!rs_list_absent_threads(subject->image, RS_REACH_IMAGE, &absent))
		status = rs_fail_memory(err);
	for (size_t i = 0; status == RS_OK && i < absent.wanted.count; i++)
		status = add_pages(stack_pages, absent.wanted.at[i], err);
	return status;
}

/* Adds what `from` has of `range`. */
static bool keep_captured(struct rs_memory *memory, const struct rs_memory *from,
			  struct rs_range range)
{
	for (struct rs_extent run; rs_memory_next(from, &range, &run);)
		if (run.content != RS_MISSING && !rs_memory_add(memory, run))
			return false;
	return true;
}

static bool want_missing(struct rs_memory *memory, struct rs_range range)
{
	for (struct rs_extent run; rs_memory_next(memory, &range, &run);)
		if (run.content == RS_MISSING &&
		    !rs_memory_add(memory, (struct rs_extent){ run.range, RS_PRESENT, NULL }))
			return false;
	return true;
}

static int gather_for_roots(struct rs_gathering *gathering, struct rs_subject *subject,
			    struct rs_error *err)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges wanted = { 0 };
	const struct rs_image *image = subject->image;
	bool done = true;

	if (rehearse(subject, &wanted, err) < 0)
		return err->code;
	/* An image of stacks has nothing else but what its capture named. */
	if (!image->all_memory)
		done = rs_ranges_add(&wanted, (struct rs_range){ 0, UINT64_MAX });
	rs_ranges_normalise(&wanted);
	for (size_t i = 0; done && i < wanted.count; i++)
		done = keep_captured(&gathering->memory, &image->memory, wanted.at[i]);
	for (size_t i = 0; done && i < image->consulted.count; i++)
		done = want_missing(&gathering->memory, image->consulted.at[i]);
	return done ? RS_OK : rs_fail_memory(err);
}

static int gather_all(struct rs_gathering *gathering, const struct rs_subject *subject,
		      struct rs_error *err)
{
	const struct rs_image *image = subject->image;
	const struct rs_mappings *mappings = &image->mappings;
	bool done = keep_captured(&gathering->memory,
				  image->uncopied.count ? &image->uncopied : &image->memory,
				  (struct rs_range){ 0, UINT64_MAX });

	for (const struct rs_mapping *mapping = mappings->at;
	     done && mapping < rs_array_end(mappings); mapping++)
		if ((mapping->access & RS_READ) && !rs_mapping_is_anonymous(mapping) &&
		    rs_modules_find(subject->modules, mapping->range.start))
			done = want_missing(&gathering->memory, mapping->range);
	for (size_t i = 0; done && i < image->consulted.count; i++)
		done = want_missing(&gathering->memory, image->consulted.at[i]);
	return done ? RS_OK : rs_fail_memory(err);
}

static bool attach(struct rs_gathering *gathering, const struct rs_module *module,
		   enum rs_attachment_kind kind, const void *bytes, size_t size)
{
	return size == 0 ||
	       rs_array_push(&gathering->attachments,
			     (struct rs_attachment){ module->range.start, kind, bytes, size });
}

static bool attach_made(struct rs_gathering *gathering, const struct rs_module *module,
			enum rs_attachment_kind kind, struct rs_bytes made)
{
	if (!made.failed && rs_array_push(&gathering->made, made))
		return attach(gathering, module, kind, made.at, made.count);
	rs_bytes_free(&made);
	return false;
}

static bool attach_dwarf(struct rs_gathering *gathering, struct rs_modules *modules,
			 const struct rs_module *module, struct rs_notes *notes)
{
	struct rs_cursor files[2] = { 0 };

	if (!rs_module_is_libc(module))
		rs_module_dwarf_files(modules, module, files);
	for (size_t i = 0; i < RS_COUNT(files) && files[i].left > 0; i++) {
		if (files[i].left > LARGEST_DWARF_FILE) {
			rs_notes_remark(notes, "types-not-recorded",
					"the debugging information of %.200s is too large to "
					"record; give it with --debug-dir",
					module->path);
			break;
		}
		if (!attach(gathering, module,
			    i == 0 ? RS_ATTACHED_DWARF : RS_ATTACHED_SHARED_DWARF, files[i].at,
			    files[i].left))
			return false;
	}
	return true;
}

int rs_gather(struct rs_gathering *gathering, struct rs_subject *subject, bool only_roots,
	      struct rs_notes *notes, struct rs_error *err)
{
	if (rs_subject_open_modules(subject, err) < 0 ||
	    (only_roots ? gather_for_roots(gathering, subject, err)
			: gather_all(gathering, subject, err)) < 0)
		return err->code;
	for (size_t i = 0; i < rs_modules_count(subject->modules); i++) {
		const struct rs_module *module = rs_modules_at(subject->modules, i);

		if (!attach_made(gathering, module, RS_ATTACHED_SYMBOLS,
				 rs_module_pack_symbols(subject->modules, module, only_roots)) ||
		    !attach_made(gathering, module, RS_ATTACHED_SECTIONS,
				 rs_module_pack_sections(subject->modules, module)) ||
		    (!only_roots && !attach_dwarf(gathering, subject->modules, module, notes)))
			return rs_fail_memory(err);
	}
	return RS_OK;
}

void rs_gathering_free(struct rs_gathering *gathering)
{
	for (size_t i = 0; i < gathering->made.count; i++)
		rs_bytes_free(&gathering->made.at[i]);
	rs_array_free(&gathering->made);
	rs_array_free(&gathering->attachments);
	rs_array_free(&gathering->memory);
}
