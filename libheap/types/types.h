/* The types of a heap, and what the files of this folder find out about them for namer.h. */
#pragma once

#include "base/map.h"
#include "libheap/graph/verdicts.h"
#include "libheap/types/shape.h"

/* A better one replaces a worse. */
enum rs_evidence {
	RS_BY_LOOK,      /* size and shape, or text: a description, not a name */
	RS_BY_STRUCTURE, /* a guess; its name ends in a question mark */
	RS_BY_DWARF,
	RS_BY_VTABLE,
};

struct rs_layout_of_type;

struct rs_type {
	const char *name;
	uint32_t id; /* from 1 */
	enum rs_evidence evidence;
	char shape[RS_SHAPE_WORDS + 1];         /* of one that is known by its look */
	const struct rs_layout_of_type *layout; /* of one that DWARF describes, or NULL */
};

struct rs_typed_variable {
	struct rs_range range;
	struct rs_layout_of_type *layout;
};

/* Begins as zeroes but for the first three, and lasts as long as the analyser. */
struct rs_types {
	const struct rs_heap *heap;
	const struct rs_sources *sources;
	const uint8_t *states;         /* the verdicts */
	RS_ARRAY_OF(struct rs_type *); /* by id, less one */
	struct rs_map by_name;         /* holds them */
	struct rs_map remembered;      /* the types of words and looks that were met lately */
	/* By rank, the id that a pointer to the block gives it, or 0. The first counts for
	 * reachable blocks, and the second for all others. */
	uint32_t *of_reachable;
	uint32_t *of_rest;
	struct rs_map likenesses;  /* by size and shape: an id, or 0 if several look so */
	struct rs_map layouts;     /* by DIE */
	struct rs_map definitions; /* of structs, by name */
	int layout_depth;
	bool prepared;
	bool variables_found;
	struct {
		RS_ARRAY_OF(struct rs_typed_variable);
	} variables;
	bool cxx;    /* the process has C++ code */
	bool failed; /* for lack of memory; blocks then get a nameless type */
};

const struct rs_type *rs_types_intern(struct rs_types *types, enum rs_evidence evidence,
				      const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Whether the block has been given a name in `ids` with such evidence, or better. */
static inline bool rs_types_has(const struct rs_types *types, const uint32_t *ids, uint32_t rank,
				enum rs_evidence evidence)
{
	return ids[rank] != 0 && types->at[ids[rank] - 1]->evidence >= evidence;
}

/* False if the block has as good a name already. */
static inline bool rs_types_give(const struct rs_types *types, uint32_t *ids, uint32_t rank,
				 const struct rs_type *type)
{
	if (type->id == 0 || rs_types_has(types, ids, rank, type->evidence))
		return false;
	ids[rank] = type->id;
	return true;
}

/* cxx.c. The first two give NULL if the block is no such thing. */
const struct rs_type *rs_cxx_class(struct rs_types *types, uint64_t vtable);
const struct rs_type *rs_cxx_node(struct rs_types *types, uint64_t start, uint64_t size);
/* Names what the blocks that are not reachable point to, or what all blocks and roots do. */
void rs_cxx_assign(struct rs_types *types, uint32_t *ids, bool all);
/* Drops the default arguments and inner namespaces of the standard library's names. */
void rs_cxx_shorten(char *name);

/* variables.c */
void rs_variables_find(struct rs_types *types);
/* The bytes that it would read. */
uint64_t rs_variables_dwarf_size(const struct rs_types *types);

/* dwarf.c */
void rs_dwarf_sample(struct rs_types *types);
void rs_dwarf_assign(struct rs_types *types);

/* likeness.c */
void rs_likeness_learn(struct rs_types *types, uint64_t start, const struct rs_type *type);
/* NULL if there is no guess. */
const struct rs_type *rs_likeness_guess(struct rs_types *types, uint64_t size, const char *shape);
