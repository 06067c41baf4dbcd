/* The roots of a heap, gathered into owners that a programmer would name: a variable, a thread's
 * stack, a mapping. */
#pragma once

#include "libheap/graph/verdicts.h"

/* Owners of an earlier tier are more likely to mean it: a stack is full of passing copies. */
enum rs_tier {
	RS_TIER_VARIABLE,
	RS_TIER_LOCAL,
	RS_TIER_LIBC,   /* its variables, and a runtime's own */
	RS_TIER_THREAD, /* the rest of stacks and registers */
	RS_TIER_MAPPING,
	RS_TIER_REGISTRY, /* the C library's list of open FILEs */
	RS_TIER_HELD,     /* kept by the allocator or the C library with no pointer to show */
	RS_TIER_COUNTED,  /* a runtime's objects that only their reference counts keep */
	RS_TIER_LEAKED,
	RS_TIER_GARBAGE,
};

/* What a runtime's variable is to its object. */
enum rs_claim {
	RS_CLAIM_FIRM,  /* its home */
	RS_CLAIM_LOOSE, /* perhaps a cursor, or what a loop has left */
	RS_CLAIM_SOLE,  /* all other blocks only refer to it */
	RS_CLAIM_COPY,  /* it yields to any other way there */
};

struct rs_owned {
	uint64_t start; /* of the block */
	uint64_t value;
	uint64_t slot; /* 0 in a register, or if there is no pointer */
	uint32_t owner;
	enum rs_weakness weakness;
	uint64_t offset; /* in a local variable */
};

struct rs_layout_of_type;

struct rs_owner {
	enum rs_tier tier;
	enum rs_source_kind source;
	pid_t tid;
	const struct rs_module *module; /* of a global or a named thread-local */
	uint64_t address;               /* of a global or a mapping */
	char *name;
	size_t first; /* its pointers in `owned` */
	size_t count;

	char *function; /* of a local variable, or of a frame's nameless ones; else NULL */
	const struct rs_layout_of_type *layout; /* of that variable, or NULL */
	uint64_t depth; /* within a tier, inner frames yield to outer ones */
	/* Not 0 for a local or thread-local variable, and then the same in every thread that has
	 * it. */
	uint64_t identity;
	uint32_t serial; /* its index before the owners were settled */
	/* Of a runtime's variable, a constant such as "an attribute of a class"; else NULL. */
	const char *what;
	enum rs_claim claim;
};

struct rs_owners {
	RS_ARRAY_OF(struct rs_owner); /* by tier and depth */
	struct {
		RS_ARRAY_OF(struct rs_owned);
	} owned;
};

/* Whether it takes nothing from the owners before it, rather than sharing with some. */
static inline bool rs_owner_yields(const struct rs_owners *owners, size_t index)
{
	const struct rs_owner *owner = &owners->at[index];

	return index > 0 && (owner->tier != owner[-1].tier || owner->depth != owner[-1].depth);
}

/* Where a thread has the program's own thread-local variables: they end at its TCB. */
struct rs_range rs_program_tls(const struct rs_module *program, const struct rs_thread *thread);

/* Adds to the heap's weak slots. The owners have yet to be settled; free them after a failure too.
 */
int rs_owners_find(struct rs_owners *owners, struct rs_heap *heap, const struct rs_sources *sources,
		   const struct rs_verdicts *verdicts, struct rs_error *err);
/* Adds a runtime's variable, which is the word at `slot` and holds `value`, if that is in a block.
 * `owner` needs `tier`, `source`, `name` and `what`; a local also `function`, and may have `tid`,
 * `depth` and `identity`. Its texts are copied. False if memory ran out. */
bool rs_owners_add_variable(struct rs_owners *owners, struct rs_heap *heap, struct rs_owner owner,
			    uint64_t slot, uint64_t value);
/* Gives the variable at `index` another word, as of a second call of its function. */
bool rs_owners_add_instance(struct rs_owners *owners, struct rs_heap *heap, uint32_t index,
			    uint64_t slot, uint64_t value);
/* Call it once owners have been added, and pointers given to them by their `owner`. Puts all in
 * order, and drops owners without a pointer. False if memory ran out. */
bool rs_owners_settle(struct rs_owners *owners);
void rs_owners_free(struct rs_owners *owners);
