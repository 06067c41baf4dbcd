#include "libheap/runtimes/cpython/postponed.h"

#include "libheap/runtimes/cpython/free_lists.h"
#include "libheap/runtimes/cpython/object.h"
#include "libheap/runtimes/cpython/split_count.h"
#include "libheap/runtimes/runtime.h"
#include "libheap/words.h"

/* .assume.python-queues: both kinds of queue are lists of chunks with this many entries. */
enum {
	CHUNK_ENTRIES = 254,

	/* Of delayed frees. An entry is an address, and the time at which no thread can read it. */
	FREES_PREVIOUS = RS_WORD,
	FREES_FIRST = 2 * RS_WORD,
	FREES_END = 3 * RS_WORD,
	FREES_ENTRIES = 4 * RS_WORD,
	FREES_ENTRY = 2 * RS_WORD,
	FREES_SIZE = FREES_ENTRIES + CHUNK_ENTRIES * FREES_ENTRY,
	IS_OBJECT = 1,
	DROPS_OBJECTS_MINOR = 14, /* from then on such an entry is a reference to a live one */

	/* Of objects whose counts the thread is to merge. */
	MERGES_COUNT = RS_WORD,
	MERGES_ENTRIES = 2 * RS_WORD,
	MERGES_SIZE = MERGES_ENTRIES + CHUNK_ENTRIES * RS_WORD,

	/* After the address of the table of ids, or of a thread's counts by id. */
	IDS_LENGTH = 2 * RS_WORD,
	COUNTS_LENGTH = RS_WORD,
	FEWEST_IDS = 8,
};

/* The block for which the program was given `address`, if it has `size` bytes from there; or 0. */
static uint64_t block_given_as(const struct rs_py *py, uint64_t address, uint64_t size)
{
	uint64_t start = rs_blocks_find(&py->heap->blocks, address);

	return start != 0 && rs_py_unwrap(py->heap, start) == address &&
			       rs_py_block(py, start).end - address >= size
		       ? start
		       : 0;
}

static int mute(const struct rs_py *py, uint64_t start, uint64_t size)
{
	return rs_heap_mute(py->heap, (struct rs_range){ start, start + size });
}

static bool is_muted(const struct rs_py *py, uint64_t address)
{
	return rs_tile_is_muted(rs_blocks_tile(&py->heap->blocks, address), address);
}

/* ---- Frees that wait until no thread can be reading the block ---- */

static bool is_in_hand(const struct rs_py *py, uint64_t block)
{
	const struct rs_addresses *held = &py->heap->held;

	return held->count > 0 &&
	       bsearch(&block, held->at, held->count, sizeof block, rs_compare_words);
}

static int take_frees(const struct rs_py *py, uint64_t chunk)
{
	struct rs_heap *heap = py->heap;
	uint64_t first = rs_heap_word(heap, chunk + FREES_FIRST);
	uint64_t end = rs_min(rs_heap_word(heap, chunk + FREES_END), CHUNK_ENTRIES);

	if (mute(py, chunk + FREES_FIRST, FREES_SIZE - FREES_FIRST) < 0)
		return heap->err->code;
	/* The next entry is being written, or the first has been freed and may be in use again. */
	bool at_work = is_in_hand(py, chunk);

	if (at_work && end < CHUNK_ENTRIES)
		rs_heap_unmute(heap, chunk + FREES_ENTRIES + end * FREES_ENTRY);
	for (uint64_t i = first; i < end; i++) {
		uint64_t slot = chunk + FREES_ENTRIES + i * FREES_ENTRY;
		uint64_t entry = rs_heap_word(heap, slot);
		uint64_t start = rs_blocks_find(&heap->blocks, entry);

		if ((at_work && i == first) ||
		    ((entry & IS_OBJECT) && py->layout.minor >= DROPS_OBJECTS_MINOR))
			rs_heap_unmute(heap, slot);
		else if (start != 0)
			rs_heap_cached(heap, start);
	}
	return RS_OK;
}

/* Thread states are linked like chunks, but come from malloc. A chunk that was read is muted. */
static bool is_next_chunk(const struct rs_py *py, uint64_t chunk, uint64_t previous)
{
	const struct rs_heap *heap = py->heap;

	return block_given_as(py, chunk, FREES_SIZE) != 0 && rs_heap_tag(heap, chunk) == 0 &&
	       rs_heap_word(heap, chunk + FREES_PREVIOUS) == previous &&
	       rs_heap_word(heap, chunk + FREES_END) <= CHUNK_ENTRIES &&
	       !is_muted(py, chunk + FREES_END);
}

/* A queue's head lies somewhere in `state`. */
static int find_frees(const struct rs_py *py, struct rs_range state)
{
	for (struct rs_word_walk walk = rs_word_walk_over(py->heap, state);
	     rs_word_walk_next(&walk);)
		for (uint64_t previous = walk.address, chunk = walk.word;
		     is_next_chunk(py, chunk, previous);
		     previous = chunk, chunk = rs_heap_word(py->heap, chunk))
			if (take_frees(py, chunk) < 0)
				return py->heap->err->code;
	return RS_OK;
}

/* ---- References that another thread dropped, and that the owner has yet to count ---- */

static int read_merges(const struct rs_py *py, uint64_t head)
{
	struct rs_heap *heap = py->heap;

	for (uint64_t chunk = rs_heap_word(heap, head);
	     block_given_as(py, chunk, MERGES_SIZE) != 0 && !is_muted(py, chunk + MERGES_COUNT);
	     chunk = rs_heap_word(heap, chunk)) {
		uint64_t count = rs_min(rs_heap_word(heap, chunk + MERGES_COUNT), CHUNK_ENTRIES);

		if (mute(py, chunk + MERGES_COUNT, MERGES_SIZE - MERGES_COUNT) < 0)
			return heap->err->code;
		/* One that was merged meanwhile no longer tells that it counts this reference. */
		for (uint64_t slot = chunk + MERGES_ENTRIES; count-- > 0; slot += RS_WORD)
			if (rs_py_sharing_of(py, rs_heap_word(heap, slot)) != RS_PY_QUEUED)
				rs_heap_unmute(heap, slot);
	}
	return RS_OK;
}

static void take_spare_chunks(const struct rs_py *py, uint64_t head)
{
	uint64_t chunk = rs_heap_word(py->heap, head);

	for (uint64_t start; (start = block_given_as(py, chunk, MERGES_SIZE)) != 0;
	     chunk = rs_heap_word(py->heap, chunk))
		rs_heap_cached(py->heap, start);
}

/* How far this patch release has moved the threads' members. A thread that can own objects is on a
 * list, beside its id: the address of its TCB, which begins with that. */
static bool find_thread_shift(const struct rs_py *py, uint64_t *found)
{
	for (int64_t shift = 0; shift <= RS_PY_LARGEST_SHIFT; shift = rs_py_next_shift(shift))
		for (size_t i = 0; i < py->threads.count; i++) {
			uint64_t state = py->threads.at[i].state + (uint64_t)shift;
			uint64_t node = state + py->layout.thread_merge_node;
			uint64_t id = rs_py_word(py, state + py->layout.thread_merge_id);

			if (id != 0 && rs_py_word(py, id) == id &&
			    rs_py_word(py, rs_py_word(py, node) + RS_WORD) == node) {
				*found = (uint64_t)shift;
				return true;
			}
		}
	return false;
}

/* ---- References to types, code and globals, which each thread counts apart ---- */

/* The table from ids to those objects; empty unless `slot` points to it. A free entry links to the
 * next. */
static struct rs_range ids_at(const struct rs_py *py, uint64_t slot)
{
	uint64_t length = rs_py_word(py, slot + IDS_LENGTH);
	struct rs_range ids = { rs_py_word(py, slot), rs_py_word(py, slot) + length * RS_WORD };

	if (length < FEWEST_IDS || length > UINT32_MAX || (length & (length - 1)) != 0 ||
	    block_given_as(py, ids.start, length * RS_WORD) == 0)
		return (struct rs_range){ 0 };
	for (uint64_t i = 0; i < FEWEST_IDS; i++) {
		uint64_t entry = rs_py_word(py, ids.start + i * RS_WORD);

		if (!rs_range_holds(ids, entry) && !rs_py_type_of(py, entry))
			return (struct rs_range){ 0 };
	}
	return ids;
}

static bool add_count(struct rs_py *py, uint64_t object, uint32_t count)
{
	uint32_t *sum = rs_map_find(&py->thread_counts, &object, sizeof object);

	if (sum)
		*sum += count;
	return sum || rs_map_add(&py->thread_counts, &object, sizeof object, &count, sizeof count);
}

static int add_thread_counts(struct rs_py *py, uint64_t slot, struct rs_range ids)
{
	struct rs_heap *heap = py->heap;
	uint64_t counts = rs_heap_word(heap, slot);
	uint64_t size =
		rs_min(rs_heap_word(heap, slot + COUNTS_LENGTH), rs_range_size(ids) / RS_WORD) *
		RS_WORD;

	if (counts == 0 || size == 0)
		return RS_OK;
	if (block_given_as(py, counts, size) == 0 || is_muted(py, counts)) {
		rs_heap_fault(heap, slot, true, "a thread's reference counts are in no block");
		return RS_OK;
	}
	for (uint64_t at = 0; at < size; at += RS_WORD)
		if (rs_heap_word(heap, counts + at) != 0 &&
		    !add_count(py, rs_heap_word(heap, ids.start + at),
			       (uint32_t)rs_heap_word(heap, counts + at)))
			return rs_fail_memory(heap->err);
	return mute(py, counts, size);
}

/* A table that is not found, as while it grows, keeps its objects from being judged. */
static struct rs_range find_ids(const struct rs_py *py, uint64_t interpreter)
{
	struct rs_range ids = { 0 };

	for (int64_t shift = 0; py->layout.interpreter_ids != RS_PY_ABSENT && ids.end == 0 &&
				shift <= RS_PY_LARGEST_SHIFT;
	     shift = rs_py_next_shift(shift))
		ids = ids_at(py, interpreter + (uint64_t)shift + py->layout.interpreter_ids);
	return ids;
}

static int read_thread(struct rs_py *py, uint64_t state, uint64_t shift, struct rs_range ids)
{
	const struct rs_py_layout *layout = &py->layout;

	if (find_frees(py, (struct rs_range){ state, state + shift + layout->thread_heaps }) < 0)
		return py->heap->err->code;
	state += shift;
	if (layout->thread_spare_chunks != RS_PY_ABSENT)
		take_spare_chunks(py, state + layout->thread_spare_chunks);
	if (read_merges(py, state + layout->thread_merges) < 0 ||
	    read_merges(py, state + layout->thread_merging) < 0)
		return py->heap->err->code;
	return ids.end != 0 ? add_thread_counts(py, state + layout->thread_counts, ids) : RS_OK;
}

int rs_py_read_postponed(struct rs_py *py)
{
	uint64_t shift = 0;
	size_t thread = 0;

	if (py->threads.count > 0 && !find_thread_shift(py, &shift))
		return rs_heap_refuse_runtime(
			py->heap, true,
			"it is starting or ending, or its threads' states are not those of a usual "
			"free-threaded build");
	rs_array_sort(&py->heap->held, rs_compare_words);
	for (size_t i = 0; i < py->interpreters.count; i++) {
		struct rs_range state = py->interpreters.at[i].state;
		struct rs_range ids = find_ids(py, state.start);

		if (rs_heap_mute(py->heap, ids) < 0 || find_frees(py, state) < 0)
			return py->heap->err->code;
		for (; thread < py->threads.count && py->threads.at[thread].interpreter == i;
		     thread++)
			if (read_thread(py, py->threads.at[thread].state, shift, ids) < 0)
				return py->heap->err->code;
	}
	return RS_OK;
}
