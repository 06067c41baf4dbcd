/* The blocks that spans count as given out, but that wait in a thread's cache or in a central
 * batch. Links are plain, so holding the head of a list keeps all of it. */
#include <inttypes.h>

#include "libheap/allocators/tcmalloc/tcmalloc.h"
#include "libheap/words.h"
#include "libscan/stacks.h"

/* class ThreadCache: a list for each class, then a tail with the links to other caches. */
#define LIST_LENGTH_AT UINT64_C(8)
#define LIST_BLOCK_SIZE_AT UINT64_C(24)
#define LIST_SIZE UINT64_C(32)
#define CACHE_TAIL_AT (MOST_CLASSES * LIST_SIZE)
#define CACHE_SIZE (CACHE_TAIL_AT + 64)

#define BATCH_SIZE UINT64_C(16)
#define MOST_BATCHES UINT64_C(64)

struct search {
	struct tcmalloc *tcmalloc;
	struct rs_addresses caches;
	struct rs_blocks seen;     /* the same, as a set */
	struct rs_ranges handling; /* normal: a byte at each register's value, inside the module */
	bool damaged[UINT8_MAX + 1]; /* by class_id */
};

static void free_search(struct search *search)
{
	rs_array_free(&search->caches);
	rs_blocks_free(&search->seen);
	rs_ranges_free(&search->handling);
}

/* With `moving`, a thread may have changed the list but not yet its length. */
static int free_list(struct search *search, uint64_t head_at, uint64_t class_id, uint64_t length,
		     bool moving)
{
	const struct tcmalloc *tcmalloc = search->tcmalloc;
	struct rs_heap *heap = tcmalloc->heap;
	uint64_t size = tcmalloc->classes[class_id].size;
	uint64_t link = head_at;
	uint64_t count = 0;
	uint64_t block;

	for (; rs_blocks_size(&heap->blocks, block = rs_heap_word(heap, link)) == size; count++) {
		rs_heap_cached(heap, block);
		link = block;
	}
	if (block == 0 && (count == length || moving))
		return RS_OK;
	if (block != 0)
		rs_heap_fault(heap, link, tcmalloc->busy,
			      "a link in a cache leads to 0x%" PRIx64
			      ", which is no such block or was freed twice",
			      block);
	else
		rs_heap_fault(heap, link, tcmalloc->busy,
			      "a list of %" PRIu64 " free blocks ends after %" PRIu64, length,
			      count);
	/* The list may have strayed into live blocks, whose pointers must still count. */
	search->damaged[class_id] = true;
	heap->cached_bytes -= count * size;
	for (block = head_at; count > 0; count--) {
		block = rs_heap_word(heap, block);
		if (rs_heap_add(heap, block, size) < 0)
			return heap->err->code;
	}
	return RS_OK;
}

static int read_batches(struct search *search, uint64_t class_id)
{
	const struct tcmalloc *tcmalloc = search->tcmalloc;
	struct rs_heap *heap = tcmalloc->heap;
	uint64_t list = central_list(tcmalloc, class_id);
	uint64_t count = (uint32_t)rs_heap_word(heap, list + CENTRAL_BATCH_COUNT_AT);
	uint64_t locked = is_class_locked(tcmalloc, class_id);
	int status = RS_OK;

	if (count > MOST_BATCHES) {
		rs_heap_fault(heap, list + CENTRAL_BATCH_COUNT_AT, false,
			      "a central cache counts %" PRIu64 " batches", count);
		search->damaged[class_id] = true;
		return RS_OK;
	}
	/* The count changes first. So under the lock the last slot may be stale, and the one behind
	 * it may be the only way to a batch. */
	for (uint64_t i = 0; status == RS_OK && i < rs_min(count + locked, MOST_BATCHES); i++) {
		uint64_t slot = list + CENTRAL_BATCHES_AT + i * BATCH_SIZE;

		status = i + locked < count ? free_list(search, slot, class_id,
							tcmalloc->classes[class_id].batch, false)
					    : rs_heap_hold(heap, rs_heap_word(heap, slot));
	}
	return status;
}

/* Any block of its size may be on the lost part of a damaged list. */
static int hold_damaged_classes(const struct search *search)
{
	const struct tcmalloc *tcmalloc = search->tcmalloc;
	uint64_t sizes[MOST_CLASSES];
	size_t count = 0;

	for (uint64_t class_id = 1; class_id < tcmalloc->class_count; class_id++)
		if (search->damaged[class_id])
			sizes[count++] = tcmalloc->classes[class_id].size;
	return rs_heap_hold_sizes(tcmalloc->heap, sizes, count);
}

static bool is_cache(const struct tcmalloc *tcmalloc, uint64_t cache)
{
	for (uint64_t class_id = 1; class_id < tcmalloc->class_count; class_id++)
		if ((uint32_t)rs_heap_word(tcmalloc->heap,
					   cache + class_id * LIST_SIZE + LIST_BLOCK_SIZE_AT) !=
		    tcmalloc->classes[class_id].size)
			return false;
	return cache % RS_WORD == 0;
}

static int add_caches_named_in(struct search *search, struct rs_range range)
{
	struct rs_heap *heap = search->tcmalloc->heap;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, range); rs_word_walk_next(&walk);) {
		if (walk.word == 0 || !is_cache(search->tcmalloc, walk.word))
			continue;
		enum rs_added added = rs_blocks_add(
			&search->seen, (struct rs_range){ walk.word, walk.word + RS_WORD });

		if (added == RS_NO_ROOM ||
		    (added == RS_ADDED && !rs_array_push(&search->caches, walk.word)))
			return rs_fail_memory(heap->err);
	}
	return RS_OK;
}

/* A global heads the list of caches, also of those that a fork left without a thread. The place of
 * the links differs between versions. A stale one leads to an ended thread's cache, which is empty.
 */
static int find_caches(struct search *search)
{
	int status = add_caches_named_in(search, search->tcmalloc->module->data);

	for (size_t i = 0; status == RS_OK && i < search->caches.count; i++) {
		uint64_t cache = search->caches.at[i];

		status = add_caches_named_in(
			search, (struct rs_range){ cache + CACHE_TAIL_AT, cache + CACHE_SIZE });
	}
	return status;
}

static bool add_handled(struct search *search, uint64_t word)
{
	return rs_ranges_add(&search->handling, (struct rs_range){ word, word + 1 });
}

static int find_handled_by(struct search *search, const struct rs_thread *thread)
{
	struct rs_heap *heap = search->tcmalloc->heap;
	struct rs_range code = search->tcmalloc->module->range;
	uint64_t registers[RS_INTEGER_WORDS];
	struct rs_signal_frame frame;
	struct rs_stacks stacks;
	bool room = true;

	memcpy(registers, &thread->context.general, sizeof registers);
	if (rs_range_holds(code, rs_pc(&thread->context)))
		for (size_t i = 0; i < RS_COUNT(registers); i++)
			room &= add_handled(search, registers[i]);
	if (rs_stacks_find(heap->subject, thread, &stacks, heap->err) < 0)
		return heap->err->code;
	struct rs_range rest = { rs_sp(&thread->context),
				 stacks.count ? stacks.at[0].live.end : 0 };

	while (rs_next_signal_frame(&heap->subject->image->memory, &rest, &frame))
		for (uint64_t at = frame.registers.start;
		     rs_range_holds(code, frame.interrupted_pc) && at < frame.registers.end;
		     at += RS_WORD)
			room &= add_handled(search, rs_heap_word(heap, at));
	return room ? RS_OK : rs_fail_memory(heap->err);
}

static int read_cache(struct search *search, uint64_t cache)
{
	const struct tcmalloc *tcmalloc = search->tcmalloc;
	struct rs_heap *heap = tcmalloc->heap;
	size_t handled = rs_array_search(&search->handling, cache);
	bool moving = handled < search->handling.count &&
		      search->handling.at[handled].start < cache + CACHE_SIZE;
	int status = rs_heap_claim_metadata(heap, (struct rs_range){ cache, cache + CACHE_SIZE });

	for (uint64_t class_id = 1; status == RS_OK && class_id < tcmalloc->class_count;
	     class_id++) {
		uint64_t list = cache + class_id * LIST_SIZE;
		uint64_t head = rs_heap_word(heap, list);
		uint64_t length = (uint32_t)rs_heap_word(heap, list + LIST_LENGTH_AT);

		/* free makes a block the head before it writes the link. Until then the program's
		 * data is in that place, and may well lead to a live block of the same class. */
		status = head != 0 && rs_ranges_hold(&search->handling, head)
				 ? rs_heap_hold(heap, head)
				 : free_list(search, list, class_id, length, moving);
	}
	return status;
}

int rs_tcmalloc_read_caches(struct tcmalloc *tcmalloc)
{
	struct rs_heap *heap = tcmalloc->heap;
	const struct rs_threads *threads = &heap->subject->image->threads;
	RS_CLEANUP(free_search)
	struct search search = { .tcmalloc = tcmalloc, .seen.mirror = heap->mirror };
	int status = find_caches(&search);

	if (status == RS_OK && search.caches.count == 0)
		rs_tcmalloc_refuse(tcmalloc,
				   "its thread caches are overwritten or of another layout");
	for (size_t i = 0; status == RS_OK && tcmalloc->busy && i < threads->count; i++)
		status = find_handled_by(&search, &threads->at[i]);
	rs_ranges_normalise(&search.handling);
	for (size_t i = 0; status == RS_OK && i < search.caches.count; i++)
		status = read_cache(&search, search.caches.at[i]);
	for (uint64_t class_id = 1; status == RS_OK && class_id < tcmalloc->class_count; class_id++)
		status = read_batches(&search, class_id);
	return status == RS_OK ? hold_damaged_classes(&search) : status;
}
