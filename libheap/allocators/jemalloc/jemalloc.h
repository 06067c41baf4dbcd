/* What the parts of the reader of jemalloc 5 share. */
#pragma once

#include "libheap/allocators/allocator.h"
#include "libscan/tcb.h"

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

/* Of the radix tree, whose leaves have an entry for each page. */
struct tree_shape {
	unsigned levels;
	unsigned bits; /* of a page's number, at each level */
	uint64_t entry_size;
};

/* What a leaf says of a page. */
struct entry {
	uint64_t page;
	uint64_t record; /* of its extent */
	uint64_t class_id;
	bool is_slab;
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
	const struct rs_tcbs *tcbs;
	const struct rs_module *module;
	const struct layout *layout;
	const struct tree_shape *shape;
	struct rs_range root;
	/* Normal sets, with a byte at each address. */
	struct rs_ranges named;        /* metadata that its variables point to, as arenas */
	struct rs_ranges at_hand;      /* the words that threads inside it are working with */
	struct rs_ranges busy_threads; /* their thread pointers */
	bool damaged[UINT8_MAX];       /* the classes of bins that make no sense */
};

/* releases.c: for free extents, and for those that are in use. */
extern const struct rs_release rs_jemalloc_purge, rs_jemalloc_flush;

/* state.c */
int rs_jemalloc_find_bases(struct rs_heap *heap, struct bases *bases);
const struct base *rs_jemalloc_base(const struct bases *bases, uint64_t address);
/* Whether this is the first base of a copy that has made a leaf, and so has allocated. */
bool rs_jemalloc_begins_copy(const struct rs_heap *heap, const struct bases *bases,
			     const struct base *base);
/* An arena may have the only pointer to the functions that the program gave it. */
int rs_jemalloc_hold_hooks(struct rs_heap *heap, const struct base *base);
int rs_jemalloc_find_named(struct jemalloc *jemalloc);

/* old.c: a chunk of version 3 or 4, which have no bases; or 0. */
uint64_t rs_jemalloc_find_old_chunk(const struct rs_heap *heap);

/* tree.c */
/* Sets the root, its shape and the layout, if the module has a tree. */
bool rs_jemalloc_find_tree(struct jemalloc *jemalloc);
/* Visits the entries that name an extent, in order of address, until `visit` fails. */
int rs_jemalloc_walk_tree(struct jemalloc *jemalloc,
			  int (*visit)(struct jemalloc *, struct entry, void *), void *context);
/* Whether `address` is the first that `leaf` covers. Any words may be given. */
bool rs_jemalloc_begins_leaf(const struct jemalloc *jemalloc, uint64_t address, uint64_t leaf);

/* extents.c */
int rs_jemalloc_walk_extents(struct jemalloc *jemalloc);

/* threads.c */
int rs_jemalloc_find_busy(struct jemalloc *jemalloc);
/* Reads each thread's cache, and those that the program made itself. */
int rs_jemalloc_read_caches(struct jemalloc *jemalloc);

/* profiler.c */
int rs_jemalloc_take_out_profiler(const struct jemalloc *jemalloc);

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

/* entries.c */
extern const struct rs_entry_guide rs_jemalloc_entries;
