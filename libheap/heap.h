/* The heap of an image: the blocks that its allocators have handed out. */
#pragma once

#include "libheap/blocks.h"
#include "libheap/tracts.h"
#include "libscan/subject.h"

struct rs_addresses {
	RS_ARRAY_OF(uint64_t);
};

/* Why a block is only possibly in use. The values are those of enum rootscan_reason. */
enum rs_reason {
	RS_REASON_NONE,
	RS_REASON_INTERIOR,
	RS_REASON_MANGLED,
	RS_REASON_CODE,
	RS_REASON_TAGGED,
	RS_REASON_UNALIGNED,
	RS_REASON_PAST_END,
	RS_REASON_KERNEL,
	RS_REASON_COUNTED,
	RS_REASON_NUMBER,
};

/* A pointer that no plain scan sees, and without which its block would be lost; or a tie, by which
 * a runtime keeps one object for as long as another lives. That has the other's start as its slot.
 */
struct rs_disguised {
	uint64_t slot;   /* 0 in a register or in the kernel */
	uint64_t word;   /* as it is stored */
	uint64_t target; /* the start of the block */
	pid_t tid;       /* of a register */
	bool tie;
	const struct rs_deposit *deposit; /* or NULL */
};

struct rs_disguises {
	RS_ARRAY_OF(struct rs_disguised); /* by slot */
};

void rs_disguises_sort(struct rs_disguises *disguises);

/* Why a word that points into a block does not keep it. Verdicts count it all the same; ownership
 * does only if nothing else leads there. The values are those of enum rootscan_weakness. */
enum rs_weakness {
	RS_STRONG,
	RS_WEAK_STALE,    /* in padding, slack or a field that is no pointer */
	RS_WEAK_DECLARED, /* its type says so */
	RS_WEAK_PASSING,  /* a cursor, or a copy */
	RS_WEAK_LISTED,   /* a link of the C library's list of open FILEs */
	RS_WEAK_OWNED,    /* a runtime's variable, and so its owner's pointer and no block's */
};

struct rs_weak_slot {
	uint64_t slot;
	enum rs_weakness weakness;
};

struct rs_weak_slots {
	RS_ARRAY_OF(struct rs_weak_slot);
};

/* Memory whose blocks all came from heaps that the program has given one number. */
struct rs_tagged {
	struct rs_range range;
	uint8_t tag;
};

struct rs_tags {
	RS_ARRAY_OF(struct rs_tagged);
};

struct rs_runtime;

struct rs_heap {
	struct rs_subject *subject;
	const struct rs_mirror *mirror;
	char allocators[64]; /* their names, joined by "+"; "" if none was found */
	struct rs_blocks blocks;
	struct rs_ranges claimed;  /* all of the allocators' memory, which holds no root */
	struct rs_ranges metadata; /* the part of that which can never be a block */
	struct rs_ranges padded;   /* where blocks may begin with padding of unknown length */
	/* Normal: where a tracing collector has its objects. Only `held`, ties and references lead
	 * to those, and what is not reached is garbage. */
	struct rs_ranges traced;
	struct rs_tracts tracts; /* in no order */
	struct rs_tags tags;     /* sorted */
	/* A runtime finds the objects in tagged memory with no pointer. So unless it is read, that
	 * is left unclaimed like any runtime's own heap. */
	bool shuns_tags;
	uint64_t cached_bytes;    /* freed, but kept in a cache for the next request */
	uint64_t committed_bytes; /* resident, and kept by a collector for objects to come */
	uint64_t header_bytes;    /* beside the blocks, and not in `metadata` */
	struct rs_addresses held; /* an allocator's blocks in transit, and a collector's roots */
	/* Found with the roots, which have all that is live in these blocks: threads' stacks,
	 * dynamic TLS and tables of keys. */
	struct rs_ranges opaque;
	struct rs_disguises numbers;   /* a runtime's data that equal the start of a block */
	struct rs_disguises disguised; /* but for ties, found with the verdicts */
	struct rs_weak_slots weak;     /* in any order, until rs_graph_weaken() sorts them */
	uint64_t birth_table;          /* of a process that `leaks --stacks` has started; or 0 */
	struct rs_notes notes;
	/* Where the heap makes no sense while a thread is at work on it, so that another capture is
	 * likely to do better; or 0. */
	uint64_t unsettled_at;
	const struct rs_runtime *runtime; /* the one whose objects are among the blocks, or NULL */
	void *runtime_state;
	void (*free_runtime_state)(void *state);
	char runtimes[64];          /* the others with heaps of their own, such as "Go"; or "" */
	struct rs_error unreadable; /* if its code is not 0: why there is no heap to speak of */
	struct rs_error *err;       /* while it is being read */
};

void rs_heap_free(struct rs_heap *heap);

/* The tag of the memory at `address`, or -1 if it has none. */
int rs_heap_tag(const struct rs_heap *heap, uint64_t address);

/* The aligned word at any address; 0 where the image has no page. */
static inline uint64_t rs_heap_word(const struct rs_heap *heap, uint64_t address)
{
	return rs_mirror_word(heap->mirror, address);
}

/* The same, shifted so that the byte at `address` is the lowest: cast it to get a smaller number.
 */
static inline uint64_t rs_heap_bits(const struct rs_heap *heap, uint64_t address)
{
	return rs_heap_word(heap, address) >> address % RS_WORD * 8;
}
