/* What the parts of the reader of gperftools' tcmalloc share. */
#pragma once

#include "libheap/allocators/allocator.h"

/* struct Span: a run of pages that is free, one large block, or cut into blocks of one class. */
#define SPAN_LENGTH_AT UINT64_C(8)
#define SPAN_NEXT_AT UINT64_C(16)
#define SPAN_PREVIOUS_AT UINT64_C(24)
#define SPAN_OBJECTS_AT UINT64_C(32)
#define SPAN_BITS_AT UINT64_C(40)
#define SPAN_SIZE UINT64_C(48)

/* struct StackTrace, of a sampled block or of a growth of the heap. A sample's is copied whole from
 * the stack, and so has old pointers behind its last frame. */
#define TRACE_SIZE UINT64_C(264)

/* class CentralFreeList, of which each size class has one. It begins with its lock. */
#define CENTRAL_CLASS_AT UINT64_C(8)
#define CENTRAL_FULL_SPANS_AT UINT64_C(16)
#define CENTRAL_OPEN_SPANS_AT UINT64_C(64)
#define CENTRAL_BATCHES_AT UINT64_C(128)
#define CENTRAL_BATCH_COUNT_AT UINT64_C(1152)
#define CENTRAL_SIZE UINT64_C(1216)

enum {
	MOST_CLASSES = 128,
	LARGEST_CLASS = 256 * 1024
};

struct size_class {
	uint64_t size;
	uint64_t pages; /* of each span */
	uint64_t batch; /* how many blocks move between caches at once */
};

/* One copy of the allocator. */
struct tcmalloc {
	struct rs_heap *heap;
	const struct rs_module *module;
	uint64_t central; /* the list of class 0, which stands for large blocks and is empty */
	struct size_class classes[MOST_CLASSES];
	uint64_t class_count;
	unsigned page_shift;
	/* The map from pages to spans has two levels. */
	struct rs_range root;
	unsigned leaf_bits;
	uint64_t system_bytes_at; /* its own sum of all spans */
	bool busy;                /* a thread may be inside it */
	unsigned type_lookups;
};

static inline uint64_t central_list(const struct tcmalloc *tcmalloc, uint64_t class_id)
{
	return tcmalloc->central + class_id * CENTRAL_SIZE;
}

/* Whether a thread is changing the batches or the spans of a class. */
static inline bool is_class_locked(const struct tcmalloc *tcmalloc, uint64_t class_id)
{
	return (uint32_t)rs_heap_word(tcmalloc->heap, central_list(tcmalloc, class_id)) != 0;
}

static inline uint8_t class_of_span(const struct rs_heap *heap, uint64_t span)
{
	return (uint8_t)(rs_heap_word(heap, span + SPAN_BITS_AT) >> 16);
}

/* The span that the page map names for a page, or 0. Any number may be given. */
static inline uint64_t span_of_page(const struct tcmalloc *tcmalloc, uint64_t page)
{
	uint64_t entry = tcmalloc->root.start + (page >> tcmalloc->leaf_bits) * RS_WORD;
	uint64_t leaf =
		rs_range_holds(tcmalloc->root, entry) ? rs_heap_word(tcmalloc->heap, entry) : 0;
	uint64_t index = page & ((UINT64_C(1) << tcmalloc->leaf_bits) - 1);

	return leaf ? rs_heap_word(tcmalloc->heap, leaf + index * RS_WORD) : 0;
}

static inline int claim_record(struct rs_heap *heap, uint64_t start, uint64_t size)
{
	return rs_heap_claim_metadata(heap, (struct rs_range){ start, start + size });
}

/* For free spans, and for those that are in use. */
extern const struct rs_release rs_tcmalloc_release, rs_tcmalloc_uncache;

/* Sets heap->unreadable: `what` completes "which rootscan cannot read: ". */
void rs_tcmalloc_refuse(const struct tcmalloc *tcmalloc, const char *what);

/* Whether the module has a copy that has been used. Quick, whatever the module's size. */
bool rs_tcmalloc_find_central(struct tcmalloc *tcmalloc);

/* The steps, in order. Each gives RS_OK or a negative status, and may refuse. */
int rs_tcmalloc_find_tables(struct tcmalloc *tcmalloc);
int rs_tcmalloc_walk_spans(struct tcmalloc *tcmalloc);
int rs_tcmalloc_read_caches(struct tcmalloc *tcmalloc);
int rs_tcmalloc_claim_hint(struct tcmalloc *tcmalloc);
int rs_tcmalloc_claim_profiler(struct tcmalloc *tcmalloc);

/* Whether `table` is the virtual table of a class with this mangled name, in any namespace. */
bool rs_tcmalloc_is_table_of(const struct tcmalloc *tcmalloc, uint64_t table,
			     const char *type_name);

/* For each span of 8-byte blocks: holds the one that the allocator itself loses. */
int rs_tcmalloc_hold_extension(struct tcmalloc *tcmalloc, uint64_t span_start);
/* Claims the records that no span names, given how many spans and bytes there are. */
int rs_tcmalloc_claim_pools(const struct tcmalloc *tcmalloc, uint64_t spans, uint64_t samples,
			    uint64_t bytes);

/* entries.c */
extern const struct rs_entry_guide rs_tcmalloc_entries;
