#include "libheap/allocators/starting.h"

#include <elf.h>

#include "libimage/elf/loader.h"

/* A C library sets it before anything else, and so before it has a heap. */
static bool lacks_thread_pointer(const struct rs_subject *subject, const struct rs_context *context)
{
	const struct rs_module *program =
		rs_modules_find(subject->modules, rs_image_auxv(subject->image, AT_ENTRY));

	return !context->partial && rs_thread_pointer(context) == 0 &&
	       (rs_image_auxv(subject->image, AT_BASE) != 0 || (program && program->tls_size > 0));
}

/* Gives 1 if the loader is calling the libraries' constructors, an allocator's among them. musl's
 * is its C library too, and so is the outermost frame at all times. */
static int is_in_constructors(struct rs_heap *heap, const struct rs_thread *thread)
{
	struct rs_subject *subject = heap->subject;
	const struct rs_module *loader =
		rs_modules_find(subject->modules, rs_image_auxv(subject->image, AT_BASE));
	RS_AUTO_FREE struct rs_frames frames = { 0 };

	if (!loader || rs_modules_export(subject->modules, loader, "__libc_start_main") != 0)
		return 0;
	int found = rs_subject_unwind(subject, thread, &frames, heap->err);

	if (found == RS_OK && frames.count > 0)
		found = rs_range_holds(loader->range, frames.at[frames.count - 1].pc);
	return found;
}

int rs_heap_check_starting(struct rs_heap *heap)
{
	const struct rs_image *image = heap->subject->image;
	const struct rs_thread *thread = image->threads.at;
	bool refused = heap->unreadable.code != RS_OK;

	if (image->threads.count != 1 || (!refused && heap->blocks.count > 0))
		return RS_OK;
	int starting = rs_loader_is_at_work(heap->subject->modules) ||
		       lacks_thread_pointer(heap->subject, &thread->context);

	if (!starting && refused)
		starting = is_in_constructors(heap, thread);
	if (starting <= 0)
		return starting;
	heap->unsettled_at = rs_pc(&thread->context) | 1;
	rs_error_set(&heap->unreadable, RS_EBUSY, 0,
		     "process %d (%s) is still starting: it is being loaded, and has no heap yet; "
		     "try again in a moment",
		     image->pid, image->name);
	return RS_OK;
}
