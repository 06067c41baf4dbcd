/* An arena is changed by one thread at a time, and in one place: the headers and the footer of a
 * few adjoining chunks, in an order that is the compiler's. We look for the first chunk behind
 * them. */
#include "libheap/allocators/glibc/mend.h"

/* Each costs a walk. */
enum {
	MOST_CANDIDATES = 256
};

struct mending {
	struct rs_heap *heap;
	struct run *run;
	uint64_t fault;
	uint64_t before; /* the chunk that led there */
	uint64_t last;   /* at which a chunk can begin */
	size_t candidates;
	uint64_t best; /* or 0 */
	uint64_t best_count;
};

static uint64_t chunk_before_fault(const struct rs_heap *heap, const struct run *run)
{
	uint64_t before = run->first;

	for (uint64_t chunk = before; chunk < run->end; chunk += chunk_size(heap, chunk))
		before = chunk;
	return before;
}

/* A stale header can lead to a sound walk too, but passes over chunks. */
static void consider(struct mending *mending, uint64_t chunk)
{
	struct run rest = *mending->run;
	uint64_t count = 0;

	rest.first = chunk;
	if (chunk < mending->fault || chunk > mending->last || chunk % CHUNK_HEADER != 0 ||
	    chunk_size(mending->heap, chunk) < CHUNK_LEAST ||
	    mending->candidates++ >= MOST_CANDIDATES ||
	    rs_glibc_walk_run(mending->heap, &rest, NULL) < 0 || rest.fault)
		return;
	for (uint64_t at = chunk; at < rest.end && chunk_size(mending->heap, at) >= CHUNK_LEAST;
	     at += chunk_size(mending->heap, at))
		count++;
	if (count > mending->best_count) {
		mending->best = chunk;
		mending->best_count = count;
	}
}

/* Where the free memory before `chunk` begins, by its footer; `chunk` if that says nothing. */
static uint64_t start_of_free(const struct mending *mending, uint64_t chunk)
{
	uint64_t footer = rs_heap_word(mending->heap, chunk);
	bool says = !(rs_heap_word(mending->heap, chunk + CHUNK_SIZE_AT) & PREV_INUSE) &&
		    footer % CHUNK_HEADER == 0 && footer <= chunk - mending->run->first;

	return says ? chunk - footer : chunk;
}

/* If only a footer is wrong, the walk goes on at the fault. If the header of what was split off is
 * not written yet, the thread has its size at hand. */
static void find_next_chunk(struct mending *mending, const struct rs_addresses *busy_words)
{
	consider(mending, mending->fault);
	if (mending->best != 0 && start_of_free(mending, mending->fault) <= mending->before)
		return;
	for (size_t i = 0; i < busy_words->count; i++) {
		uint64_t size = busy_words->at[i] & ~(uint64_t)CHUNK_FLAGS;

		if (size >= CHUNK_LEAST)
			consider(mending, mending->fault + size);
		if (size > mending->fault - mending->before)
			consider(mending, mending->before + size);
	}
}

/* It may be what realloc is resizing, so its contents count. */
static int hold_chunk(struct rs_heap *heap, struct rs_range chunk)
{
	uint64_t block = chunk.start + CHUNK_HEADER;

	if (rs_range_size(chunk) < CHUNK_LEAST || rs_blocks_size(&heap->blocks, block) != 0)
		return RS_OK;
	return rs_heap_add(heap, block, rs_range_size(chunk) - RS_WORD) < 0
		       ? heap->err->code
		       : rs_heap_hold(heap, block);
}

static int resume(const struct mending *mending)
{
	struct rs_heap *heap = mending->heap;
	struct run behind = *mending->run;
	struct rs_range passed = { start_of_free(mending, mending->best), mending->fault };

	/* These the walk may have made up from stale headers in a chunk that is being split. */
	for (uint64_t block; (block = rs_blocks_next(&heap->blocks, passed)) != 0;) {
		passed.start = block + rs_blocks_size(&heap->blocks, block);
		if (rs_heap_hold(heap, block) < 0)
			return heap->err->code;
	}
	behind.first = mending->best;
	if (hold_chunk(heap, (struct rs_range){ mending->fault, mending->best }) < 0 ||
	    rs_glibc_walk_run(heap, &behind, heap) < 0)
		return heap->err->code;
	mending->run->end = behind.end;
	mending->run->fault = NULL;
	return RS_OK;
}

/* The top chunk is being split, grown or merged. */
static int end_at_top(struct rs_heap *heap, struct run *run)
{
	const struct rs_mapping *mapping =
		rs_mappings_find(&heap->subject->image->mappings, run->top);
	uint64_t chunk = run->end;
	uint64_t size = chunk_size(heap, chunk);

	if (!mapping || run->top >= run->limit ||
	    (chunk != run->top &&
	     (chunk > run->top || size <= run->top - chunk || size > run->limit - chunk)))
		return RS_OK;
	run->end = run->main ? rs_min(mapping->range.end, run->limit) : run->limit;
	run->fault = NULL;
	return hold_chunk(heap, (struct rs_range){ chunk, run->top });
}

int rs_glibc_mend_run(struct glibc *glibc, struct run *run)
{
	struct rs_heap *heap = glibc->heap;
	bool has_top = run->first <= run->top && run->top < run->limit;
	struct mending mending = { .heap = heap,
				   .run = run,
				   .fault = run->end,
				   .before = chunk_before_fault(heap, run),
				   .last = has_top ? run->top : run->limit - CHUNK_LEAST };

	find_next_chunk(&mending, &glibc->busy_words);
	if ((mending.best != 0 ? resume(&mending) : end_at_top(heap, run)) < 0)
		return heap->err->code;
	/* The walk could not tell whether the chunk before the fault is in use. */
	return run->fault ? RS_OK
			  : hold_chunk(heap, (struct rs_range){ mending.before, mending.fault });
}
