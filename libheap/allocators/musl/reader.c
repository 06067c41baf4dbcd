/* The reader of musl's heap: finds the allocator's context, and goes through its records. */
#include <elf.h>

#include "arch/arch.h"
#include "libheap/allocators/busy.h"
#include "libheap/allocators/musl/musl.h"
#include "libheap/words.h"
#include "libscan/musl_thread.h"

/* Gives whether the threads are musl's. */
static bool survey_threads(struct musl *musl)
{
	const struct rs_image *image = musl->heap->subject->image;
	struct rs_musl_thread thread;
	bool found = false;

	musl->first_thread_gone = true;
	for (size_t i = 0; i < image->threads.count; i++) {
		const struct rs_context *context = &image->threads.at[i].context;

		/* A worker of io_uring has no stack, and the thread pointer of its maker. */
		if (rs_is_kernel_worker(context) ||
		    !rs_musl_thread_read(&image->memory, rs_thread_pointer(context), &thread))
			continue;
		found = true;
		musl->first_thread_gone &= thread.stack.end != 0;
	}
	return found;
}

static bool is_area(const struct rs_heap *heap, uint64_t context, uint64_t area)
{
	return area != 0 && area % RS_PAGE == 0 &&
	       rs_heap_word(heap, area) == rs_heap_word(heap, context) &&
	       (uint32_t)rs_heap_word(heap, area + AREA_COUNT_AT) == RECORDS_PER_AREA;
}

static uint64_t find_context(const struct rs_heap *heap, const struct rs_module *module)
{
	for (struct rs_word_walk walk = rs_word_walk_over(heap, module->data);
	     rs_word_walk_next(&walk);) {
		uint64_t context = walk.address - CONTEXT_FIRST_AREA_AT;

		if (is_area(heap, context, walk.word) &&
		    (uint32_t)rs_heap_word(heap, context + CONTEXT_STARTED_AT) == 1)
			return context;
	}
	return 0;
}

static int read_area(const struct musl *musl, uint64_t area)
{
	int status = rs_heap_claim_metadata(musl->heap, (struct rs_range){ area, area + RS_PAGE });

	for (uint64_t i = 0; status == RS_OK && i < RECORDS_PER_AREA; i++)
		status = rs_musl_read_group(musl, area + AREA_RECORDS_AT + i * RECORD_SIZE);
	return status;
}

static int read_areas(const struct musl *musl)
{
	struct rs_heap *heap = musl->heap;
	uint64_t last = rs_heap_word(heap, musl->context + CONTEXT_LAST_AREA_AT);
	uint64_t link = musl->context + CONTEXT_FIRST_AREA_AT;
	uint64_t landmark = 0; /* moves on at each power of two, so a loop comes round to it */

	for (uint64_t count = 1;; count++) {
		uint64_t area = rs_heap_word(heap, link);

		if (area == landmark || !is_area(heap, musl->context, area)) {
			rs_heap_fault(heap, link, musl->busy,
				      "musl's list of group records is broken");
			return RS_OK;
		}
		if (read_area(musl, area) < 0)
			return heap->err->code;
		if (area == last)
			return RS_OK;
		if ((count & (count - 1)) == 0)
			landmark = area;
		link = area + AREA_NEXT_AT;
	}
}

static int read_instance(struct musl *musl, const struct rs_module *module)
{
	struct rs_range context = { musl->context, musl->context + CONTEXT_SIZE };
	int status = rs_heap_busy_threads(musl->heap, module, &musl->busy_words);

	musl->busy = status > 0;
	musl->first_area = rs_heap_word(musl->heap, musl->context + CONTEXT_FIRST_AREA_AT);
	if (rs_module_is_libc(module))
		musl->loader_data = module->data;
	rs_array_sort(&musl->busy_words, rs_compare_words);
	if (status >= 0)
		status = rs_heap_claim_metadata(musl->heap, context);
	if (status >= 0)
		status = read_areas(musl);
	rs_array_free(&musl->busy_words);
	return status < 0 ? status : 1;
}

static int read_musl(struct rs_heap *heap)
{
	const struct rs_image *image = heap->subject->image;
	const struct rs_modules *modules = heap->subject->modules;
	bool is_static = rs_image_auxv(image, AT_BASE) == 0;
	struct musl musl = { .heap = heap };

	if (!survey_threads(&musl))
		return 0;
	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if ((rs_module_is_libc(module) || (is_static && module->executable)) &&
		    (musl.context = find_context(heap, module)) != 0)
			return read_instance(&musl, module);
	}
	return 0;
}

static bool explain_absence(struct rs_heap *heap, const struct rs_module *libc,
			    const struct rs_module *program)
{
	const struct rs_image *image = heap->subject->image;
	bool is_static = rs_image_auxv(image, AT_BASE) == 0;

	(void)libc;
	(void)program;
	if (!survey_threads(&(struct musl){ .heap = heap }))
		return false;
	rs_error_set(&heap->unreadable, RS_EUNSUPPORTED, 0,
		     "process %d (%s) runs on musl, but the state of musl's malloc was not "
		     "found: %sit was overwritten, or that musl is older than 1.2.1",
		     image->pid, image->name,
		     is_static ? "the program has not allocated yet, has a malloc of its "
				 "own, or never calls free and so was linked with one that "
				 "keeps no records (link it with -Wl,-u,free); or else "
			       : "");
	return true;
}

const struct rs_allocator rs_musl_allocator = { .name = "musl",
						.read = read_musl,
						.entries = &rs_musl_entries,
						.explain_absence = explain_absence };
