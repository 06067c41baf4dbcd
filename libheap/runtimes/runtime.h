/* What the folder of one runtime defines, and what it is given to do so. A runtime takes memory
 * from an allocator or from the kernel, and deals it out again. Everything that it reads is
 * untrusted: bound every loop. */
#pragma once

#include "libheap/allocators/allocator.h"

struct rs_interpreter;
struct rs_naming;
struct rs_owners;
struct rs_types;

/* What decides when a block is freed. */
enum rs_lifetime {
	RS_LIFE_FOREIGN, /* it is not the runtime's */
	RS_LIFE_PART,    /* it is no object, so whoever holds it */
	RS_LIFE_COUNTED, /* its reference count, or the collector */
	RS_LIFE_EXEMPT,  /* it needs no reference: it is immortal, or being made or freed */
};

struct rs_count {
	enum rs_lifetime life;
	uint64_t references;
	uint64_t sort; /* the same for blocks that one mistake is likely to lose; 0 if foreign */
};

enum {
	/* It has not started, or has ended, so it has no objects; and `read` has at most held
	 * blocks.
	 */
	RS_RUNTIME_IDLE = 1
};

struct rs_runtime {
	const char *name;
	/* Any of these gives it away. */
	const char *libraries[2]; /* how their names begin */
	const char *symbol;       /* of a program that has it linked in */
	const char *section;      /* of any module */
	bool needs_no_malloc;     /* so a program that has it linked in may lack one */
	const char *own[3]; /* how the libraries begin whose variables are all its own state */
	const char *state;  /* the variable that has its own state, which no program can shrink */
	const char
		*unwatched; /* after its name: what it makes without malloc, if not all objects */

	/* Without this its heap is only scanned as roots. It runs after the allocators, with
	 * `module` the one that gave it away, and may set `heap->runtime_state`. Gives RS_OK,
	 * RS_RUNTIME_IDLE, rs_heap_refuse_runtime(), or RS_ENOMEM with `heap->err` set. */
	int (*read)(struct rs_heap *heap, const struct rs_module *module);
	/* Frees that state, after a failure too. */
	void (*free)(void *state);

	/* The rest are optional. Later stages call them through `heap->runtime`. */

	/* Of any block: whether it is the runtime that dealt it out, and no allocator. */
	bool (*deals_out)(const struct rs_heap *heap, uint64_t start);
	/* Of any block. With this, what no root reaches is judged by its reference counts. */
	struct rs_count (*count_of)(const struct rs_heap *heap, uint64_t start);
	/* How many of a sort the native code that is loaded may have kept on purpose. */
	uint64_t (*allowance_for)(const struct rs_heap *heap, uint64_t sort);
	const char *leak_advice; /* for objects whose counts nothing explains */
	const char *(*garbage_advice)(const struct rs_heap *heap);

	/* Adds its variables, with rs_owners_add_variable(). False if memory ran out. */
	bool (*find_owners)(struct rs_owners *owners, struct rs_heap *heap, struct rs_types *types);
	const struct rs_naming *naming;

	/* Tells the calls that it runs (calls.h). Needs no heap. */
	const struct rs_interpreter *interpreter;
};

static inline bool rs_heap_is_pooled(const struct rs_heap *heap, uint64_t start)
{
	return heap->runtime && heap->runtime->deals_out && heap->runtime->deals_out(heap, start);
}

/* Of a module's name, or of one that begins with that. */
static inline bool rs_is_runtimes_own(const struct rs_heap *heap, const char *name)
{
	return heap->runtime && rs_begins(name, heap->runtime->own);
}

/* `read` has the calls of allocator.h too: rs_heap_add() for a block, rs_heap_cached() for one on a
 * free list, rs_heap_hold() for a root that lies in no memory, and rs_heap_fault().
 *
 * The blocks are sealed when it begins, so they can be found and walked. Call rs_blocks_seal()
 * again after adding any. Ranks change with every block that comes or goes, until `read` returns.
 */

/* Gives the status with which `read` gives up, at any point: the heap is then read anew without
 * the runtime, and is incomplete. `why` has the cause and the fix. With `busy`, a thread may be in
 * the middle of a change, and another capture is tried. */
int rs_heap_refuse_runtime(struct rs_heap *heap, bool busy, const char *why, ...)
	__attribute__((format(printf, 3, 4)));

/* Before it claims `range`: the blocks of an allocator that reach into that give way. */
void rs_heap_displace(struct rs_heap *heap, struct rs_range range);

/* These give RS_OK, or a negative status with `heap->err` set. */

/* An object begins at `address`, within RS_CELL bytes of the start of its block. A pointer there,
 * with or without a tag in its three lowest bits, counts as one to the start. */
int rs_heap_set_origin(struct rs_heap *heap, uint64_t address);
/* The words of `range`, in blocks or in roots, are no edges. It is mapped and aligned. */
int rs_heap_mute(struct rs_heap *heap, struct rs_range range);
/* The object at `keeper` keeps that at `kept`, with no pointer. Sort `heap->disguised` afterwards.
 */
int rs_heap_tie(struct rs_heap *heap, uint64_t keeper, uint64_t kept);
/* The word at `slot` is an edge again, if it points into a block. */
static inline void rs_heap_unmute(struct rs_heap *heap, uint64_t slot)
{
	const struct rs_tile *tile = rs_blocks_tile(&heap->blocks, slot);

	if (tile && tile->overlay)
		rs_tile_overlay(tile, slot)->muted &= ~rs_cell_bit(slot);
}
