/* The reader of mimalloc's heap. */
#include "libheap/allocators/busy.h"
#include "libheap/allocators/mimalloc/mimalloc.h"

static void free_copy(struct mimalloc *mimalloc)
{
	rs_ranges_free(&mimalloc->segments);
	rs_array_free(&mimalloc->owners);
}

static void refuse(const struct mimalloc *mimalloc)
{
	const struct rs_image *image = mimalloc->heap->subject->image;

	rs_error_set(&mimalloc->heap->unreadable, RS_EUNSUPPORTED, 0,
		     "process %d (%s) allocates with mimalloc %d in %.200s, %s; it reads release "
		     "builds of mimalloc 2.0.9 to 2.4, neither secure nor debug ones",
		     image->pid, image->name, mimalloc->major, mimalloc->module->path,
		     mimalloc->major == 2 ? "whose layout rootscan does not know"
					  : "which rootscan cannot read");
}

/* A thread that takes over a list of remote frees has its head, with flags in the low bits. */
static int hold_moving_blocks(struct mimalloc *mimalloc)
{
	struct rs_heap *heap = mimalloc->heap;
	RS_AUTO_FREE struct rs_addresses words = { 0 };
	int status = rs_heap_busy_threads(heap, mimalloc->module, &words);

	mimalloc->busy = status > 0;
	for (size_t i = 0; status >= 0 && i < words.count; i++)
		if (rs_ranges_hold(&mimalloc->segments, words.at[i]))
			status = rs_heap_hold(heap, words.at[i] & ~REMOTE_FLAGS);
	return status;
}

/* Gives 1 if the module has a copy that was read. One that is linked in but idle does not count,
 * unless it is the process's malloc. */
static int read_copy(struct rs_heap *heap, const struct rs_module *module)
{
	RS_CLEANUP(free_copy) struct mimalloc mimalloc = { .heap = heap, .module = module };
	struct rs_symbol symbol;

	if (!rs_mimalloc_find_state(&mimalloc))
		return 0;
	if (mimalloc.major == 2 && rs_mimalloc_find_segments(&mimalloc) < 0)
		return heap->err->code;
	if (mimalloc.layout && mimalloc.layout->page->has_tag && heap->shuns_tags)
		return 0;
	if (mimalloc.layout)
		return hold_moving_blocks(&mimalloc) < 0 ||
				       rs_mimalloc_read_segments(&mimalloc) < 0 ||
				       rs_mimalloc_read_heaps(&mimalloc) < 0
			       ? heap->err->code
			       : 1;
	if (mimalloc.segments.count > 0 || rs_mimalloc_has_pages(&mimalloc)) {
		refuse(&mimalloc);
		return 1;
	}
	return mimalloc.major == 2 &&
	       rs_modules_lookup(heap->subject->modules, module, "malloc", &symbol);
}

static int read_mimalloc(struct rs_heap *heap)
{
	const struct rs_modules *modules = heap->subject->modules;
	int found = 0;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		int status = read_copy(heap, rs_modules_at(modules, i));

		if (status < 0)
			return status;
		found |= status;
	}
	rs_array_sort(&heap->tags, rs_range_compare);
	return found;
}

const struct rs_allocator rs_mimalloc_allocator = { .name = "mimalloc",
						    .read = read_mimalloc,
						    .entries = &rs_mimalloc_entries,
						    .release = &rs_mimalloc_collect,
						    .symbol = "mi_malloc",
						    .text = "mimalloc: " };
