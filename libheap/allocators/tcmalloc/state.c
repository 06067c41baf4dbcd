/* Finds the allocator's globals by their structure: the central lists, the table of size classes
 * and the page heap. Their order in .bss is the compiler's choice. */
#include "libheap/allocators/tcmalloc/tcmalloc.h"
#include "libheap/words.h"

enum {
	FEWEST_CLASSES = 32,
	MAP_ADDRESS_BITS = 48,
	LEAST_PAGE_SHIFT = 12,
	LARGEST_CLASS_SHIFT = 18,
	LISTED_SPANS_SHIFT = 20 /* free spans up to this size are in lists, by length */
};

/* class SizeMap, from the sizes of classes 1 and 2, which share a word. */
#define FIRST_SIZES (UINT64_C(16) << 32 | 8)
#define SIZE_MAP_BEFORE UINT64_C(2688)
#define SIZES_BEFORE UINT64_C(4)
#define BATCHES_BEFORE UINT64_C(516)
#define PAGES_AFTER UINT64_C(512)

/* class PageHeap: a cache of classes, the map's root, a function, two sets, lists, statistics. */
#define CLASS_CACHE_SIZE (65536 * RS_WORD)
#define SETS_SIZE UINT64_C(96)
#define STATISTICS_SIZE UINT64_C(88)

void rs_tcmalloc_refuse(const struct tcmalloc *tcmalloc, const char *what)
{
	const struct rs_image *image = tcmalloc->heap->subject->image;

	rs_error_set(&tcmalloc->heap->unreadable, RS_EUNSUPPORTED, 0,
		     "process %d (%s) allocates with tcmalloc in %.200s, which rootscan cannot "
		     "read: %s; run the program with a standard build of gperftools 2.9 to 2.18",
		     image->pid, image->name, tcmalloc->module->path, what);
}

/* The head of a ring of spans is a span without pages. */
static bool is_ring_head(const struct rs_heap *heap, uint64_t head)
{
	return rs_heap_word(heap, head) == 0 && rs_heap_word(heap, head + SPAN_LENGTH_AT) == 0 &&
	       rs_heap_word(heap, head + SPAN_NEXT_AT) != 0 &&
	       rs_heap_word(heap, head + SPAN_PREVIOUS_AT) != 0;
}

static uint64_t count_central_lists(const struct rs_heap *heap, uint64_t first)
{
	uint64_t count = 0;

	/* The rings of class 0 stay empty. */
	if (rs_heap_word(heap, first + CENTRAL_OPEN_SPANS_AT + SPAN_NEXT_AT) !=
	    first + CENTRAL_OPEN_SPANS_AT)
		return 0;
	for (uint64_t list = first;
	     count < MOST_CLASSES && rs_heap_word(heap, list + CENTRAL_CLASS_AT) == count &&
	     is_ring_head(heap, list + CENTRAL_FULL_SPANS_AT) &&
	     is_ring_head(heap, list + CENTRAL_OPEN_SPANS_AT);
	     list += CENTRAL_SIZE)
		count++;
	return count;
}

bool rs_tcmalloc_find_central(struct tcmalloc *tcmalloc)
{
	struct rs_range data = tcmalloc->module->data;

	if (rs_range_size(data) < CLASS_CACHE_SIZE)
		return false;
	/* The lists are a long array, so samples of one list's length cannot miss it. */
	for (uint64_t at = data.start; at < data.end; at += (FEWEST_CLASSES - 2) * CENTRAL_SIZE) {
		struct rs_word_walk walk =
			rs_word_walk_over(tcmalloc->heap, (struct rs_range){ at, data.end });

		/* Skips what was never written. */
		if (!rs_word_walk_next(&walk))
			break;
		at = walk.address;
		do {
			if (walk.word == 0 || walk.word >= MOST_CLASSES)
				continue;
			tcmalloc->central =
				walk.address - CENTRAL_CLASS_AT - walk.word * CENTRAL_SIZE;
			tcmalloc->class_count =
				count_central_lists(tcmalloc->heap, tcmalloc->central);
			if (tcmalloc->class_count >= FEWEST_CLASSES)
				return true;
		} while (rs_word_walk_next(&walk) && walk.address < at + CENTRAL_SIZE);
	}
	return false;
}

static bool read_size_map(struct tcmalloc *tcmalloc, uint64_t at)
{
	const struct rs_heap *heap = tcmalloc->heap;
	const struct size_class *last = &tcmalloc->classes[tcmalloc->class_count - 1];

	for (uint64_t i = 1; i < tcmalloc->class_count; i++)
		tcmalloc->classes[i] = (struct size_class){
			.size = (uint32_t)rs_heap_bits(heap,
						       at - SIZES_BEFORE + i * sizeof(uint32_t)),
			.batch = (uint32_t)rs_heap_bits(heap,
							at - BATCHES_BEFORE + i * sizeof(uint32_t)),
			.pages = rs_heap_word(heap, at + PAGES_AFTER + i * RS_WORD),
		};
	/* A span of the last class is one block, which tells the size of a page. */
	tcmalloc->page_shift = LEAST_PAGE_SHIFT;
	while (last->pages != last->size >> tcmalloc->page_shift)
		if (++tcmalloc->page_shift > LARGEST_CLASS_SHIFT)
			return false;
	for (const struct size_class *entry = &tcmalloc->classes[1]; entry <= last; entry++)
		if (entry->size <= entry[-1].size || entry->size % RS_WORD != 0 ||
		    entry->pages > UINT16_MAX ||
		    (entry->pages << tcmalloc->page_shift) < entry->size ||
		    (entry->pages << tcmalloc->page_shift) / entry->size > UINT16_MAX)
			return false;
	return last->size == LARGEST_CLASS;
}

/* Gives where it is, or an empty range. */
static struct rs_range find_size_map(struct tcmalloc *tcmalloc)
{
	for (struct rs_word_walk walk = rs_word_walk_over(tcmalloc->heap, tcmalloc->module->data);
	     rs_word_walk_next(&walk);)
		if (walk.word == FIRST_SIZES && read_size_map(tcmalloc, walk.address))
			return (struct rs_range){ walk.address - SIZE_MAP_BEFORE,
						  walk.address + PAGES_AFTER +
							  MOST_CLASSES * RS_WORD };
	return (struct rs_range){ 0 };
}

/* While every block is sampled, the only spans are in the ring of those or are free. */
static uint64_t find_other_span(const struct tcmalloc *tcmalloc)
{
	const struct rs_heap *heap = tcmalloc->heap;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, tcmalloc->module->data);
	     rs_word_walk_next(&walk);) {
		uint64_t head = walk.address - SPAN_NEXT_AT;

		if (walk.word != 0 && is_ring_head(heap, head) &&
		    rs_heap_word(heap, walk.word + SPAN_PREVIOUS_AT) == head &&
		    rs_heap_word(heap, walk.word + SPAN_LENGTH_AT) != 0)
			return walk.word;
	}
	return 0;
}

/* Any span, or 0. */
static uint64_t find_span(const struct tcmalloc *tcmalloc)
{
	for (uint64_t class_id = 1; class_id < tcmalloc->class_count; class_id++)
		for (uint64_t ring = CENTRAL_FULL_SPANS_AT; ring <= CENTRAL_OPEN_SPANS_AT;
		     ring += SPAN_SIZE) {
			uint64_t span =
				rs_heap_word(tcmalloc->heap, central_list(tcmalloc, class_id) +
								     ring + SPAN_NEXT_AT);

			if (rs_heap_word(tcmalloc->heap, span + SPAN_LENGTH_AT) ==
			    tcmalloc->classes[class_id].pages)
				return span;
		}
	return find_other_span(tcmalloc);
}

/* The root has an entry whose leaf leads from a known span's page back to that span. */
static bool find_page_heap(struct tcmalloc *tcmalloc)
{
	const struct rs_heap *heap = tcmalloc->heap;
	unsigned bits = MAP_ADDRESS_BITS - tcmalloc->page_shift;
	unsigned leaf_bits = (bits + 1) / 2;
	uint64_t lists_size = (2 * SPAN_SIZE) << (LISTED_SPANS_SHIFT - tcmalloc->page_shift);
	uint64_t span = find_span(tcmalloc);
	uint64_t page = rs_heap_word(heap, span);
	uint64_t in_leaf = page % (UINT64_C(1) << leaf_bits) * RS_WORD;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, tcmalloc->module->data);
	     span != 0 && page >> bits == 0 && rs_word_walk_next(&walk);) {
		if (walk.word == 0 || rs_heap_word(heap, walk.word + in_leaf) != span)
			continue;
		uint64_t root = walk.address - (page >> leaf_bits) * RS_WORD;
		uint64_t root_end = root + (RS_WORD << (bits - leaf_bits));
		uint64_t lists_end = root_end + RS_WORD + SETS_SIZE + lists_size;

		/* libc++'s sets are half the size of libstdc++'s. */
		if (!is_ring_head(heap, lists_end - SPAN_SIZE))
			lists_end -= SETS_SIZE / 2;
		if (rs_range_holds(tcmalloc->module->data, root - CLASS_CACHE_SIZE) &&
		    is_ring_head(heap, lists_end - lists_size) &&
		    is_ring_head(heap, lists_end - SPAN_SIZE)) {
			tcmalloc->root = (struct rs_range){ root, root_end };
			tcmalloc->leaf_bits = leaf_bits;
			tcmalloc->system_bytes_at = lists_end;
			return true;
		}
	}
	return false;
}

int rs_tcmalloc_find_tables(struct tcmalloc *tcmalloc)
{
	struct rs_range size_map = find_size_map(tcmalloc);

	if (size_map.end == 0 || !find_page_heap(tcmalloc)) {
		rs_tcmalloc_refuse(tcmalloc,
				   size_map.end == 0
					   ? "its size classes are overwritten or of another layout"
					   : "its page map is overwritten or of another layout");
		return RS_OK;
	}
	const struct rs_range globals[] = {
		size_map,
		{ tcmalloc->central, central_list(tcmalloc, tcmalloc->class_count) },
		{ tcmalloc->root.start - CLASS_CACHE_SIZE,
		  tcmalloc->system_bytes_at + STATISTICS_SIZE },
	};

	for (size_t i = 0; i < RS_COUNT(globals); i++)
		if (rs_heap_claim_metadata(tcmalloc->heap, globals[i]) < 0)
			return tcmalloc->heap->err->code;
	return RS_OK;
}
