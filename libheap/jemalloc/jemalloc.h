/* What the parts of the reader of jemalloc 5 share. */
#pragma once

#include "libheap/allocator.h"
#include "libscan/descriptor.h"

/* The radix tree has two levels of this many words: one for each GiB, then one for each page. */
#define TREE_FANOUT (UINT64_C(1) << 18)
#define TREE_NODE_SIZE (TREE_FANOUT * RS_WORD)
#define HUGE_PAGE (2 * RS_MIB)

/* Offsets in the record of an extent (edata_t; extent_t before 5.3), whose first word is bits. */
#define EXTENT_ADDRESS_AT UINT64_C(8)
#define EXTENT_SIZE_AT UINT64_C(16)
#define EXTENT_BITMAP_AT UINT64_C(64)

enum release {
	RELEASE_5_2, /* and 5.1 */
	RELEASE_5_3
};

struct layout {
	enum release release;
	unsigned state_shift; /* in an extent's bits; the class and the free count follow */
	unsigned class_shift;
	uint64_t quantum;
	unsigned classes; /* also the class of an extent that holds no block */
	unsigned small_classes;
};

/* A mapping from which jemalloc cuts its arenas, extent records and leaves. */
struct base {
	struct rs_range range;
	const struct layout *layout; /* NULL if it is none that we know */
};

struct bases {
	RS_ARRAY_OF(struct base); /* sorted and disjoint */
};

/* One copy of the allocator. */
struct jemalloc {
	struct rs_heap *heap;
	const struct bases *bases;
	const struct rs_descriptors *descriptors;
	const struct rs_module *module;
	const struct layout *layout;
	uint64_t root;
	/* Normal sets, with a byte at each address. */
	struct rs_ranges named;        /* metadata that its variables point to, as arenas */
	struct rs_ranges at_hand;      /* the words that threads inside it are working with */
	struct rs_ranges busy_threads; /* their thread pointers */
	bool damaged[UINT8_MAX];       /* the classes of bins that make no sense */
};

/* state.c */
int rs_jemalloc_find_bases(struct rs_heap *heap, struct bases *bases);
const struct base *rs_jemalloc_base(const struct bases *bases, uint64_t address);
/* Whether this is the first base of a copy that has made a leaf, and so has allocated. */
bool rs_jemalloc_begins_copy(const struct rs_heap *heap, const struct bases *bases,
			     const struct base *base);
/* An arena may have the only pointer to the functions that the program gave it. */
int rs_jemalloc_hold_hooks(struct rs_heap *heap, const struct base *base);
/* Sets the root and the layout, if the module has a tree. */
bool rs_jemalloc_find_tree(struct jemalloc *jemalloc);
int rs_jemalloc_find_named(struct jemalloc *jemalloc);

/* extents.c */
int rs_jemalloc_walk_extents(struct jemalloc *jemalloc);

/* threads.c */
int rs_jemalloc_find_busy(struct jemalloc *jemalloc);
/* Reads each thread's cache, and those that the program made itself. */
int rs_jemalloc_read_caches(struct jemalloc *jemalloc);

/* caches.c */
enum owner {
	IDLE,
	BUSY,
	GONE,  /* ended, or left behind by a fork at any instruction */
	ANYONE /* the cache is an explicit one */
};

/* Does nothing if no cache is there. */
int rs_jemalloc_read_cache(struct jemalloc *jemalloc, uint64_t address, enum owner owner);

static inline bool add_address(struct rs_ranges *set, uint64_t address)
{
	return rs_ranges_add(set, (struct rs_range){ address, address + 1 });
}

static inline bool is_busy(const struct jemalloc *jemalloc)
{
	return jemalloc->busy_threads.count > 0;
}

/* Whether a thread inside the allocator has a pointer into `range`. */
static inline bool is_at_hand(const struct jemalloc *jemalloc, struct rs_range range)
{
	size_t i = rs_array_search(&jemalloc->at_hand, range.start);

	return i < jemalloc->at_hand.count && jemalloc->at_hand.at[i].start < range.end;
}

static inline bool is_arena_at(const struct jemalloc *jemalloc, uint64_t address)
{
	return rs_ranges_hold(&jemalloc->named, rs_heap_word(jemalloc->heap, address));
}

/* After the multiples of the quantum, each doubling has four classes. */
static inline uint64_t size_of_class(const struct layout *layout, uint64_t class_id)
{
	if (layout->quantum > RS_WORD && class_id-- == 0)
		return RS_WORD;
	if (class_id < 4)
		return (class_id + 1) * layout->quantum;
	return (class_id % 4 + 5) * layout->quantum << (class_id / 4 - 1);
}

/* A leaf's entry has flags in its low bits, and a class above the address. */
static inline uint64_t entry_record(uint64_t entry)
{
	return entry & ((UINT64_C(1) << 48) - 64);
}

static inline uint64_t entry_class(uint64_t entry)
{
	return entry >> 48;
}
