/* The reader of gperftools' tcmalloc. */
#include "libheap/allocators/busy.h"
#include "libheap/allocators/tcmalloc/tcmalloc.h"
#include "libheap/words.h"

/* Inside the library, a large block may be known only by its span or the number of its page. */
static int hold_busy_blocks(const struct tcmalloc *tcmalloc, const struct rs_addresses *words)
{
	struct rs_heap *heap = tcmalloc->heap;

	for (size_t i = 0; i < words->count; i++) {
		uint64_t word = words->at[i];
		uint64_t first = rs_heap_word(heap, word);
		uint64_t page = span_of_page(tcmalloc, first) == word ? first : word;

		if (rs_heap_hold(heap, word) < 0 ||
		    (span_of_page(tcmalloc, page) != 0 &&
		     rs_heap_hold(heap, page << tcmalloc->page_shift) < 0))
			return heap->err->code;
	}
	return RS_OK;
}

static int read_copy(struct tcmalloc *tcmalloc)
{
	static int (*const steps[])(struct tcmalloc *) = {
		rs_tcmalloc_find_tables, rs_tcmalloc_walk_spans, rs_tcmalloc_read_caches,
		rs_tcmalloc_claim_hint, rs_tcmalloc_claim_profiler
	};
	struct rs_heap *heap = tcmalloc->heap;
	RS_AUTO_FREE struct rs_addresses words = { 0 };
	int status = rs_heap_busy_threads(heap, tcmalloc->module, &words);

	tcmalloc->busy = status > 0;
	if (rs_module_has_text(heap->subject->modules, tcmalloc->module, "memory stomping bug"))
		rs_tcmalloc_refuse(tcmalloc, "it is the debugging build, which wraps each block");
	for (size_t i = 0; i < RS_COUNT(steps) && status >= 0 && !heap->unreadable.code; i++)
		status = steps[i](tcmalloc);
	if (status >= 0)
		status = hold_busy_blocks(tcmalloc, &words);
	return status;
}

static int read_tcmalloc(struct rs_heap *heap)
{
	const struct rs_modules *modules = heap->subject->modules;
	bool found = false;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		struct tcmalloc tcmalloc = { .heap = heap, .module = rs_modules_at(modules, i) };

		if (!rs_tcmalloc_find_central(&tcmalloc))
			continue;
		found = true;
		if (read_copy(&tcmalloc) < 0)
			return heap->err->code;
	}
	return found;
}

const struct rs_allocator rs_tcmalloc_allocator = { .name = "tcmalloc",
						    .read = read_tcmalloc,
						    .entries = &rs_tcmalloc_entries,
						    .release = &rs_tcmalloc_release,
						    .symbol = "tc_malloc",
						    .text = "tcmalloc: " };
