/* Names for blocks, with no record of their allocation (docs/guides/heap.md). */
#pragma once

#include "libheap/graph/sources.h"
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
	char *name;
	uint32_t id; /* from 1 */
	enum rs_evidence evidence;
	char shape[RS_SHAPE_WORDS + 1];         /* of one that is known by its look */
	const struct rs_layout_of_type *layout; /* of one that DWARF describes, or NULL */
};

struct rs_typed_variable {
	struct rs_range range;
	struct rs_layout_of_type *layout;
};

enum {
	RS_RECENT_TYPES = 4096
};

/* A zeroed one, given its heap, names blocks by what they hold. */
struct rs_types {
	const struct rs_heap *heap;
	RS_ARRAY_OF(struct rs_type *); /* by id, less one */
	void *by_name;
	struct rs_recent_type {
		uint64_t key[2];
		const struct rs_type *type;
	} recent[RS_RECENT_TYPES];
	uint32_t *assigned; /* by rank, after rs_types_assign(): an id, or 0 */
	void *layouts;
	void *likenesses;
	bool sampled;
	bool variables_found;
	struct {
		RS_ARRAY_OF(struct rs_typed_variable);
	} variables;
	int cxx;     /* whether the process has C++ code; 0 until that is known, else 1 or -1 */
	bool failed; /* for lack of memory; blocks then get a nameless type */
};

/* Also names blocks by their likeness to a sample of those that DWARF describes. Call it before the
 * first name is asked for. */
int rs_types_sample(struct rs_types *types, const struct rs_sources *sources, struct rs_error *err);
/* And also names blocks by what points at them, which takes a pass over the heap. */
int rs_types_assign(struct rs_types *types, const struct rs_sources *sources, struct rs_error *err);

/* Never NULL. Without `look`, it takes one if it has to guess. */
const struct rs_type *rs_type_of(struct rs_types *types, uint64_t start, uint64_t size,
				 const struct rs_look *look);
const struct rs_type *rs_type_of_block(struct rs_types *types, uint64_t start);

/* Writes the member at `offset`, such as "items[3].next"; or "". */
void rs_type_member(const struct rs_type *type, uint64_t offset, char *name, size_t size);
/* The same for a slot in a global variable. */
void rs_types_variable_member(const struct rs_types *types, uint64_t slot, char *name, size_t size);

void rs_types_free(struct rs_types *types);

/* ---- For the files of this folder ---- */

const struct rs_type *rs_types_intern(struct rs_types *types, enum rs_evidence evidence,
				      const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Whether the block has been given a name with such evidence, or better. */
static inline bool rs_types_has(const struct rs_types *types, uint32_t rank,
				enum rs_evidence evidence)
{
	return types->assigned[rank] != 0 &&
	       types->at[types->assigned[rank] - 1]->evidence >= evidence;
}

/* False if the block has as good a name already. */
static inline bool rs_types_give_rank(struct rs_types *types, uint32_t rank,
				      const struct rs_type *type)
{
	if (type->id == 0 || rs_types_has(types, rank, type->evidence))
		return false;
	types->assigned[rank] = type->id;
	return true;
}

static inline bool rs_types_give(struct rs_types *types, uint64_t start, const struct rs_type *type)
{
	return rs_types_give_rank(types, rs_blocks_rank(&types->heap->blocks, start), type);
}

/* cxx.c. The first two give NULL if the block is no such thing. */
const struct rs_type *rs_cxx_class(struct rs_types *types, uint64_t vtable);
const struct rs_type *rs_cxx_node(struct rs_types *types, uint64_t start, uint64_t size);
void rs_cxx_assign(struct rs_types *types, const struct rs_sources *sources);
/* Drops the default arguments and inner namespaces of the standard library's names. */
void rs_cxx_shorten(char *name);

/* variables.c */
void rs_variables_find(struct rs_types *types, const struct rs_sources *sources);
/* The bytes that it would read. */
uint64_t rs_variables_dwarf_size(const struct rs_types *types, const struct rs_sources *sources);

/* dwarf.c */
void rs_dwarf_sample(struct rs_types *types, const struct rs_sources *sources);
void rs_dwarf_assign(struct rs_types *types, const struct rs_sources *sources);

/* likeness.c */
void rs_likeness_learn(struct rs_types *types, uint64_t start, const struct rs_type *type);
/* NULL if there is no guess. */
const struct rs_type *rs_likeness_guess(struct rs_types *types, uint64_t size, const char *shape);
