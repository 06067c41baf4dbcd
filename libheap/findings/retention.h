/* Who keeps how much alive: the dominator tree, folded by owner and type (docs/guides/heap.md). */
#pragma once

#include "libheap/graph/graph.h"
#include "libheap/types/namer.h"

struct rs_amount {
	uint64_t blocks;
	uint64_t bytes;
};

enum {
	RS_FOLD_SAMPLES = 8,
	RS_TRAIL_SIZE = 1024
};

/* The blocks of one type whose dominators are on one path. A list or tree is a single one. */
struct rs_fold {
	uint32_t parent; /* a lower index; an owner's own fold has itself */
	uint32_t owner;
	uint32_t depth;
	const struct rs_type *type;        /* NULL for an owner's own */
	const char *step;                  /* from the parent's blocks, such as "->items"; or "" */
	uint32_t samples[RS_FOLD_SAMPLES]; /* ranks; one may be there several times */
	const struct rs_link *entrance;    /* while folding: the last that led straight from here */
	bool borrowed; /* the step is only that by which one way to its blocks begins */
	bool nested;   /* in a fold of its own type, as a runtime's containers may be */
	bool bypassed; /* its blocks dominate some that count in a fold above */
	bool storage;  /* of containers, which use this much of it: */
	struct rs_filling filling;
	uint64_t parts; /* blocks that belong to its objects; `own` has only their bytes */
	struct rs_amount own;
	struct rs_amount retained;
	uint64_t outermost_bytes; /* its share of what all blocks of its type keep */
};

struct rs_holder {
	uint32_t rank;
	uint32_t owner;
	uint64_t retained_bytes;
	uint64_t retained_blocks;
};

enum {
	RS_HOLDERS = 100
};

struct rs_retention {
	/* For owner i, fold 2i has what only it keeps. Fold 2i + 1 has what it shares with
	 * other owners, and is the nearest to. */
	RS_ARRAY_OF(struct rs_fold);
	/* For each owner: another that reaches the most of the latter, or itself. */
	uint32_t *rivals;
	uint32_t *fold_of;                    /* by rank */
	struct rs_holder holders[RS_HOLDERS]; /* the blocks that keep the most, largest first */
	size_t holder_count;
};

/* Carries the types if nobody has. Should that find stale words, it gives up, with an empty result.
 * Free the result after a failure too. */
int rs_retention_find(struct rs_retention *retention, const struct rs_digraph *graph,
		      const struct rs_owners *owners, struct rs_types *types, size_t jobs,
		      struct rs_progress *progress, struct rs_error *err);
void rs_retention_free(struct rs_retention *retention);

static inline const struct rs_fold *rs_retention_fold_of(const struct rs_retention *retention,
							 uint32_t rank)
{
	return &retention->at[retention->fold_of[rank]];
}

/* Of many blocks below one: whether they are one container's, like a B-tree's nodes, and not each
 * an element's own. */
static inline bool rs_fold_is_in_pieces(const struct rs_fold *fold)
{
	return fold->storage && fold->type->evidence >= RS_BY_DWARF &&
	       fold->type->evidence != RS_BY_RUNTIME && !strstr(fold->step, "[]");
}

/* Writes the way from the fold's owner down to it, such as "server->bus.subscribers[]". */
void rs_fold_trail(const struct rs_retention *retention, const struct rs_owners *owners,
		   const struct rs_fold *fold, char trail[RS_TRAIL_SIZE]);

/* A step as it is shown alone: "items" for "->items". */
static inline const char *rs_step_member(const char *step)
{
	return step + strspn(step, "->.");
}

/* A class or struct of the program's, and not a library's container or a mere array. */
static inline bool rs_is_programs_own(const struct rs_type *type)
{
	return type->evidence >= RS_BY_DWARF && type->role == RS_ROLE_NONE &&
	       !RS_BEGINS(type->name, "std::") && !strchr(type->name, '[');
}
