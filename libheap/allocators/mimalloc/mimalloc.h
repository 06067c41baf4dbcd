/* mimalloc 2 from 2.0.9 on, as its types.h lays out a release build on x86-64. A segment begins
 * with a table that has an entry for each of its slices. A page is a run of slices that is cut
 * into slots of one size, and the entry of its first slice describes it. */
#pragma once

#include "libheap/allocators/allocator.h"

#define SLICE (64 * RS_KIB)
#define SEGMENT (32 * RS_MIB)
#define SEGMENT_SLICES (SEGMENT / SLICE)

/* A queue of pages is its first, its last and their slots' size. */
#define QUEUE_SIZE UINT64_C(24)
#define QUEUES UINT64_C(75)

/* The low bits of a page's list of remote frees. */
#define REMOTE_FLAGS UINT64_C(3)

/* How far into its page the first slot is. */
enum first_slot {
	AFTER_FIXED_GAP,
	AFTER_WHOLE_SLOTS,
	AS_RECORDED /* and then its size has 64 bits, and `used` 16 */
};

/* Offsets in mi_page_t. */
struct page_layout {
	uint64_t size;
	uint64_t local_free_at;
	uint64_t used_at;
	uint64_t slot_size_at;
	uint64_t remote_free_at; /* the owning heap and the next page of the queue follow */
	bool has_tag;
};

struct layout {
	/* Offsets in mi_segment_t. The count of pages in use precedes the cookie. */
	uint64_t cookie_at;
	uint64_t slice_count_at;
	uint64_t table_at;
	const struct page_layout *page;
	enum first_slot first_slot;
};

/* Offsets in mi_heap_t, which begins with a pointer to its thread's mi_tld_t. */
struct heap_layout {
	uint64_t size;
	uint64_t queues_at;
	uint64_t delayed_free_at;
	uint64_t cookie_at;
};

struct page {
	uint64_t entry;
	struct rs_range slices;
	uint64_t first_slot;
	uint64_t slot_size;
	uint64_t reserved; /* slots that fit */
	uint64_t capacity; /* those of them that have been put to use */
	uint64_t used;     /* those of them that are on neither of the owner's lists */
	uint64_t free_at[2];
	uint64_t remote_free_at;
	uint64_t owner; /* a heap, or 0 if its thread has ended */
	uint64_t next_at;
	bool padded; /* an aligned block may begin in the middle of a slot */
};

/* One copy of the library. */
struct mimalloc {
	struct rs_heap *heap;
	const struct rs_module *module;
	int major;       /* of its version */
	uint64_t queues; /* of the main heap */
	uint64_t main_heap;
	struct heap_layout heap_layout;
	const struct layout *layout;
	struct rs_ranges segments;  /* sorted, and not joined */
	struct rs_addresses owners; /* the heaps that have pages, with repeats */
	bool busy;                  /* a thread may be inside it */
	bool damaged;
};

extern const struct rs_release rs_mimalloc_collect;

/* Functions that give int give a negative status only for lack of memory. */

/* state.c: whether `mimalloc->module` has a main heap, of any version. Fills in what it can. */
bool rs_mimalloc_find_state(struct mimalloc *mimalloc);
/* state.c: whether the main heap has a page. */
bool rs_mimalloc_has_pages(const struct mimalloc *mimalloc);

/* segments.c: finds them, and leaves `layout` NULL unless one explains their pages. */
int rs_mimalloc_find_segments(struct mimalloc *mimalloc);
/* segments.c: adds their blocks and claims them. */
int rs_mimalloc_read_segments(struct mimalloc *mimalloc);

enum page_state {
	NO_PAGE,
	SOUND_PAGE,
	UNSOUND_PAGE
};

/* pages.c: what the entry for a slice of a segment describes. */
enum page_state rs_mimalloc_page(const struct mimalloc *mimalloc, const struct layout *layout,
				 struct rs_range segment, uint64_t slice, struct page *page);
/* pages.c: adds the blocks of a sound page and gives 1; or reports a fault and gives 0. */
int rs_mimalloc_read_page(struct mimalloc *mimalloc, const struct page *page);
/* pages.c: takes away the blocks on a list of remote frees, whose head is stored at `at`. */
void rs_mimalloc_read_remote_frees(struct mimalloc *mimalloc, uint64_t at);
/* pages.c: reports a fault unless the link at `at` is null or leads into a segment. */
void rs_mimalloc_check_link(struct mimalloc *mimalloc, uint64_t at);

/* heaps.c: reads the heaps' own lists, and claims the threads' state and the arenas. */
int rs_mimalloc_read_heaps(struct mimalloc *mimalloc);

/* Offsets in mi_tld_t. */
#define THREAD_BACKING_HEAP_AT UINT64_C(16)
#define THREAD_HEAPS_AT UINT64_C(24)
#define THREAD_SPANS_AT UINT64_C(32)

/* Whether `address` is the heap that a thread began with. */
static inline bool is_backing_heap(const struct rs_heap *heap, uint64_t address)
{
	return address != 0 &&
	       rs_heap_word(heap, rs_heap_word(heap, address) + THREAD_BACKING_HEAP_AT) == address;
}

/* entries.c */
extern const struct rs_entry_guide rs_mimalloc_entries;
