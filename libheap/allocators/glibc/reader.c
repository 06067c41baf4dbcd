/* The reader of glibc's heap. */
#include <stdio.h>

#include "arch/arch.h"
#include "libheap/allocators/busy.h"
#include "libheap/allocators/glibc/glibc.h"

struct copies {
	RS_ARRAY_OF(struct glibc);
};

static void free_copy(struct glibc *glibc)
{
	rs_array_free(&glibc->arenas);
	rs_array_free(&glibc->busy_words);
}

static void free_copies(struct copies *copies)
{
	for (size_t i = 0; i < copies->count; i++)
		free_copy(&copies->at[i]);
	rs_array_free(copies);
}

static int find_copies(struct rs_heap *heap, struct copies *copies)
{
	const struct rs_modules *modules = heap->subject->modules;
	const struct rs_threads *threads = &heap->subject->image->threads;
	size_t own_threads = 0;

	for (size_t i = 0; i < threads->count; i++)
		own_threads += !rs_is_kernel_worker(&threads->at[i].context);
	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		struct glibc glibc = { .heap = heap,
				       .module = rs_modules_at(modules, i),
				       .alone = own_threads == 1 };
		int found = rs_glibc_find_state(&glibc);

		if (found > 0 && rs_array_push(copies, glibc))
			continue;
		free_copy(&glibc);
		if (found != 0)
			return rs_fail_memory(heap->err);
	}
	return RS_OK;
}

static int read_glibc(struct rs_heap *heap)
{
	RS_CLEANUP(free_copies) struct copies copies = { 0 };

	uint64_t others_blocks = heap->blocks.count;

	if (find_copies(heap, &copies) < 0)
		return heap->err->code;
	for (size_t i = 0; i < copies.count; i++) {
		struct glibc *glibc = &copies.at[i];
		int busy = rs_heap_busy_threads(heap, glibc->module, &glibc->busy_words);

		glibc->busy = busy > 0;
		if (busy < 0 || rs_glibc_walk_arenas(glibc) < 0)
			return heap->err->code;
	}
	if (copies.count > 0 && rs_glibc_find_mapped(copies.at, copies.count) < 0)
		return heap->err->code;
	for (size_t i = 0; i < copies.count; i++)
		if (rs_glibc_read_caches(&copies.at[i]) < 0)
			return heap->err->code;
	heap->header_bytes += (heap->blocks.count - others_blocks) * RS_WORD;
	return copies.count > 0;
}

static bool explain_absence(struct rs_heap *heap, const struct rs_module *libc,
			    const struct rs_module *program)
{
	const struct rs_module *module = libc                               ? libc
					 : program && program->tls_size > 0 ? program
									    : NULL;

	if (module && rs_glibc_is_unused(heap, module)) {
		snprintf(heap->allocators, sizeof heap->allocators, "glibc");
		rs_notes_remark(&heap->notes, "heap-unused", "the process has never called malloc");
		return true;
	}
	if (libc)
		rs_error_set(
			&heap->unreadable, RS_EUNSUPPORTED, 0,
			"the main arena of %.200s was not found in process %d; it was overwritten, "
			"or that glibc is not one of 2.28 to 2.43, which rootscan reads",
			libc->path, heap->subject->image->pid);
	return libc != NULL;
}

const struct rs_allocator rs_glibc_allocator = { .name = "glibc",
						 .read = read_glibc,
						 .entries = &rs_glibc_entries,
						 .release = &rs_glibc_trim,
						 .explain_absence = explain_absence };
