/* The state outside segments: heaps, the threads that own them, and arenas. */
#include "libheap/allocators/mimalloc/mimalloc.h"
#include "libheap/words.h"
#include "libscan/tcb.h"

/* The least that a mi_tld_t has. What later versions add is statistics. */
#define THREAD_SIZE UINT64_C(1536)
#define MOST_ARENAS UINT64_C(1024)
/* Within so many bytes a mi_arena_t has its start, and its first bitmap. */
#define ARENA_START_WITHIN UINT64_C(64)
#define ARENA_BITMAP_WITHIN UINT64_C(320)

/* The heaps that a program makes are blocks, on a list that begins in their thread's state. A
 * program that is built with mimalloc's source may instead keep several and that state in a struct,
 * which may be a block of another allocator. */
static int claim_thread(const struct mimalloc *mimalloc, uint64_t backing)
{
	struct rs_heap *heap = mimalloc->heap;
	uint64_t thread = rs_heap_word(heap, backing);

	if (backing != mimalloc->main_heap && thread - backing >= 2 * mimalloc->heap_layout.size)
		return RS_OK;
	if (rs_heap_claim_metadata(
		    heap, (struct rs_range){ backing, backing + mimalloc->heap_layout.size }) < 0 ||
	    rs_heap_claim_metadata(heap, (struct rs_range){ thread, thread + THREAD_SIZE }) < 0)
		return heap->err->code;
	return rs_heap_hold(heap, rs_heap_word(heap, thread + THREAD_HEAPS_AT));
}

static int read_owner(struct mimalloc *mimalloc, uint64_t owner)
{
	struct rs_heap *heap = mimalloc->heap;
	const struct heap_layout *layout = &mimalloc->heap_layout;
	uint64_t backing = rs_heap_word(heap, rs_heap_word(heap, owner) + THREAD_BACKING_HEAP_AT);

	if (!is_backing_heap(heap, backing)) {
		rs_heap_fault(heap, owner, mimalloc->busy, "a heap of mimalloc has no thread");
		return RS_OK;
	}
	for (uint64_t i = 0; i < QUEUES; i++)
		rs_mimalloc_check_link(mimalloc, owner + layout->queues_at + i * QUEUE_SIZE);
	rs_mimalloc_read_remote_frees(mimalloc, owner + layout->delayed_free_at);
	return claim_thread(mimalloc, backing);
}

/* The memory that the arena at `address` cuts segments from; empty if there is none. It has its
 * number; later its start, its length in segments and in words of a bitmap; and then a pointer
 * to the bitmap that follows its first. */
static struct rs_range arena_at(const struct rs_heap *heap, uint64_t address)
{
	if ((uint32_t)rs_heap_word(heap, address) - UINT64_C(1) >= MOST_ARENAS)
		return (struct rs_range){ 0 };
	for (uint64_t at = address + RS_WORD; at < address + ARENA_START_WITHIN; at += RS_WORD) {
		uint64_t start = rs_heap_word(heap, at);
		uint64_t length = rs_heap_word(heap, at + RS_WORD);
		uint64_t words = rs_heap_word(heap, at + 2 * RS_WORD);
		struct rs_range arena = { start, start + length * SEGMENT };
		struct rs_range head = { at, address + ARENA_BITMAP_WITHIN };

		if (start % SEGMENT != 0 || length == 0 || length > UINT32_MAX ||
		    words != (length + 63) / 64 || !rs_heap_is_mapped(heap, arena))
			continue;
		for (uint64_t link = head.start; link < head.end; link += RS_WORD)
			if (rs_range_holds(head, rs_heap_word(heap, link) - words * RS_WORD))
				return arena;
	}
	return (struct rs_range){ 0 };
}

/* Follows the pointers in `variables` to threads that have no page or have ended, and to arenas,
 * whose free parts keep old contents. After damage, an arena may hide a segment in use. */
static int claim_from(const struct mimalloc *mimalloc, struct rs_range variables)
{
	struct rs_heap *heap = mimalloc->heap;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, variables);
	     rs_word_walk_next(&walk);) {
		uint64_t word = walk.word;

		if (word == 0 || word % RS_WORD != 0 || rs_ranges_hold(&mimalloc->segments, word))
			continue;
		struct rs_range arena = arena_at(heap, word);

		if (arena.end != 0 && !mimalloc->damaged && rs_heap_claim(heap, arena) < 0)
			return heap->err->code;
		if (rs_heap_word(heap, word) == word + mimalloc->heap_layout.size &&
		    is_backing_heap(heap, word) && claim_thread(mimalloc, word) < 0)
			return heap->err->code;
	}
	return RS_OK;
}

int rs_mimalloc_read_heaps(struct mimalloc *mimalloc)
{
	struct rs_heap *heap = mimalloc->heap;
	struct rs_addresses *owners = &mimalloc->owners;
	RS_AUTO_FREE struct rs_tcbs tcbs = { 0 };

	if (!rs_array_push(owners, mimalloc->main_heap))
		return rs_fail_memory(heap->err);
	rs_array_sort(owners, rs_compare_words);
	for (size_t i = 0; i < owners->count; i++)
		if ((i == 0 || owners->at[i] != owners->at[i - 1]) &&
		    read_owner(mimalloc, owners->at[i]) < 0)
			return heap->err->code;
	int status = rs_tcbs_list(heap->subject, &tcbs, heap->err);

	for (size_t i = 0; status >= 0 && i < tcbs.count; i++)
		status = claim_from(mimalloc, tcbs.at[i].static_tls);
	return status < 0 ? status : claim_from(mimalloc, mimalloc->module->data);
}
