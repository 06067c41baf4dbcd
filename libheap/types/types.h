/* The types of a heap, and what the files of this folder find out about them for namer.h. */
#pragma once

#include "base/map.h"
#include "libheap/graph/verdicts.h"
#include "libheap/types/digest.h"
#include "libheap/types/shape.h"

enum rs_evidence {
	RS_BY_LOOK,      /* size and shape, or text: a description, not a name */
	RS_BY_STRUCTURE, /* a guess; its name ends in a question mark */
	RS_BY_DWARF,
	RS_BY_VTABLE,
	RS_BY_RUNTIME,
};

/* What a block is to a container. */
enum rs_role {
	RS_ROLE_NONE,    /* one of the program's own objects */
	RS_ROLE_STORAGE, /* holds any number of entries; see rs_filling_of() */
	RS_ROLE_NODE,    /* holds one entry */
	RS_ROLE_INDEX,   /* holds none: buckets, a deque's map, a control block */
};

struct rs_kind;
struct rs_layout_of_type;
struct rs_link;

struct rs_type {
	const char *name;
	uint32_t id; /* from 1 */
	enum rs_evidence evidence;
	char shape[RS_SHAPE_WORDS + 1];   /* of one that is known by its look */
	struct rs_layout_of_type *layout; /* of one that DWARF describes, or NULL */
	bool array;                       /* the block holds several of that layout */
	enum rs_role role;
	const char *element;        /* the name of a container's entries, or NULL */
	const struct rs_link *bare; /* the link of such a block that no known member leads to */
};

/* How well a link knows its block. Of two pointers to structs, that to the larger knows better. */
#define RS_TRUST_UNTYPED UINT64_C(0)
#define RS_TRUST_GUESS UINT64_C(1)
#define RS_TRUST_POINTER(pointee_size) (2 + (pointee_size))
#define RS_TRUST_CONTAINER UINT64_MAX

/* A block's type, together with the member that gave it that type. */
struct rs_link {
	uint32_t id; /* from 1 */
	const struct rs_type *type;
	const struct rs_type *holder; /* of the block with the pointer; NULL for a variable */
	/* What to append to the holder's path, such as "->bus.subscribers" or "[].second". All
	 * nodes of a container have the link of its first. */
	const char *step;
	bool storage; /* rs_filling_of() knows the block */
	bool held;    /* a variable or a member is known to lead here */
	bool part;    /* of a runtime's object, the holder, and no thing of its own */
	uint64_t trust;
};

/* What a container uses of its buffer. */
struct rs_filling {
	uint64_t entries;
	uint64_t used_bytes;
};

/* Where variables that lie in pieces are put together. No process has such an address. */
#define RS_ASSEMBLED (UINT64_C(1) << 62)

struct rs_typed_variable {
	struct rs_range range; /* empty for a value that lies in no memory */
	struct rs_layout_of_type *layout;
	uint64_t offset; /* of that value, in the layout */
	uint64_t value;
};

struct rs_recollection {
	uint64_t key[3];
	const void *answer;
};

/* Begins as zeroes but for the first five, and lasts as long as the analyser. */
struct rs_types {
	const struct rs_heap *heap;
	const struct rs_sources *sources;
	const uint8_t *states;              /* the verdicts */
	const struct rs_kind *const *kinds; /* rs_kinds */
	size_t jobs;
	RS_ARRAY_OF(struct rs_type *); /* by id, less one */
	struct rs_map by_name;         /* holds them */
	struct {
		RS_ARRAY_OF(struct rs_link *); /* by id, less one */
	} links;
	struct rs_map links_by_key; /* holds them */
	struct rs_map texts;
	struct rs_map remembered; /* the types of words and looks that were met lately */
	/* By rank, the id of a link, or 0. The first has what variables lead to, and the second the
	 * blocks that are not reachable. */
	uint32_t *of_reachable;
	uint32_t *of_rest;
	uint64_t *fillings;           /* by rank, in two halves */
	struct rs_map large_fillings; /* by rank: those that need more bits */
	uint32_t *wholes;             /* by rank: of a part, its object's rank plus one */
	struct rs_recollection memos[4096];
	struct rs_digest digest; /* while reachable blocks are being named */
	/* Sorted: the slots that point into a block, but are known to keep nothing. */
	struct rs_weak_slots stale;
	struct rs_map likenesses; /* by size and shape */
	struct rs_map classes;    /* by vtable */
	struct rs_map functors;   /* by the manager of a std::function */
	struct rs_map layouts;    /* by DIE */
	struct rs_map sites;
	/* By address, the type that one is for; by layout and address, what a `dyn` points to. */
	struct rs_map rust_vtables;
	bool rust_vtables_found;
	struct rs_map rust_counted; /* by size: the layouts that a lost Rc or Arc may have */
	struct rs_dies *dies;
	struct {
		RS_ARRAY_OF(struct rs_layout_of_type *);
	} unadopted; /* layouts that may be of a kind */
	int layout_depth;
	int adoption_depth;
	bool prepared;
	bool hurried; /* there is no time to read all of the DWARF */
	bool variables_found;
	struct {
		RS_ARRAY_OF(struct rs_typed_variable);
	} variables, sorted_variables; /* the second once reachable blocks are prepared */
	struct rs_addresses assembled; /* words, which a walk finds at RS_ASSEMBLED */
	bool cxx;                      /* the process has C++ code */
	bool libstdcxx;                /* and its containers may be guessed at */
	bool rust;                     /* the program has Rust's standard library */
	bool failed;                   /* for lack of memory; blocks then get a nameless type */
};

const struct rs_type *rs_types_intern(struct rs_types *types, enum rs_evidence evidence,
				      const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* The one type that is like `model`. A guess gets its question mark here. */
const struct rs_type *rs_types_add(struct rs_types *types, struct rs_type model);
/* The one link that is like `model`, whose step comes from rs_types_text(). */
const struct rs_link *rs_types_link(struct rs_types *types, struct rs_link model);
/* The one lasting copy of a text; "" if memory ran out. */
const char *rs_types_text(struct rs_types *types, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static inline const struct rs_link *rs_link_by_id(const struct rs_types *types, uint32_t id)
{
	return types->links.at[id - 1];
}

/* The link of a block that has the link `id`, or 0, once it is found to be of `type`. */
const struct rs_link *rs_types_retype(struct rs_types *types, uint32_t id,
				      const struct rs_type *type, uint64_t trust);

void rs_types_fill(struct rs_types *types, uint32_t rank, struct rs_filling filling);
/* Of a block whose link says `storage`. */
struct rs_filling rs_filling_of(const struct rs_types *types, uint32_t rank);

/* kinds.c: the tables of containers, one for each library. NULL ends it. */
extern const struct rs_kind *const rs_kinds[];

/* classes.c. The class whose objects begin with this word, or NULL. */
const struct rs_type *rs_cxx_class(struct rs_types *types, uint64_t vtable);

/* cxx.c. NULL if the block is no such thing. */
const struct rs_type *rs_cxx_node(struct rs_types *types, uint64_t start, uint64_t size);
/* Names what the blocks that are not reachable point to, or what all blocks and roots do. */
void rs_cxx_assign(struct rs_types *types, uint32_t *ids, bool all);

/* spelling.c. Drops the default arguments and inner namespaces of the standard library's names. */
void rs_cxx_shorten(char *name);
/* The end of the template argument that begins at `at`. */
const char *rs_cxx_argument_end(const char *at);

/* rust_names.c. Without paths and default arguments. */
const char *rs_rust_name(struct rs_types *types, const char *qualifier, const char *own);

/* variables.c */
void rs_variables_find(struct rs_types *types);
/* Of the global that begins there, whether it has pointers or not; or NULL. */
struct rs_layout_of_type *rs_variable_layout(struct rs_types *types, uint64_t address);

/* carrier.c */
void rs_carry_samples(struct rs_types *types);
void rs_carry_to_rest(struct rs_types *types);
void rs_carry_to_reachable(struct rs_types *types);

/* likeness.c */
void rs_likeness_learn(struct rs_types *types, uint64_t start, const struct rs_type *type);
/* NULL if there is no guess. */
const struct rs_type *rs_likeness_guess(struct rs_types *types, uint64_t size, const char *shape);
