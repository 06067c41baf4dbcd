/* The one walk over typed values. It visits what is really there, and gives links to the blocks
 * that it comes to. A kind (layouts.h) steers it through a container with the calls below. */
#pragma once

#include "libheap/types/layouts.h"

struct rs_site;

/* Where a pointer leads. */
struct rs_lead {
	const struct rs_link *link;
	struct rs_site *inside;
};

/* A place in all blocks of one type, or in a variable: such as "->bus.subscribers" in a Server. */
struct rs_site {
	struct rs_layout_of_type *layout; /* of what lies there */
	const struct rs_type *holder;
	const char *step;
	const char *joint; /* what comes before a member's name */
	bool guessed;      /* so is whatever it leads to */
	bool loose;        /* its bytes may be something else, so none of them is stale */
	bool last;         /* nothing follows it in its block */

	bool planned;
	struct rs_part *parts; /* of a struct */
	size_t part_count;

	/* Of a pointer, for the carrier. */
	uint32_t tag;
	uint64_t trust;
	bool dynamic;            /* a vtable may know better */
	bool to_node;            /* what makes the pointee's block larger is a tail */
	uint32_t rounding;       /* a tail that is shorter is slack */
	struct rs_lead leads[4]; /* by how many pointees the block has room for */
};

struct rs_region {
	struct rs_site *site;
	uint64_t address;
	uint64_t count;
};

struct rs_typed_word {
	struct rs_site *site; /* of a pointer */
	uint64_t word;
};

struct rs_target;

/* Hears what a kind says of one value. Nothing is then named, and nothing below it is visited. */
struct rs_observer {
	bool (*enter)(struct rs_observer *self, const struct rs_target *target);
	void (*values)(struct rs_observer *self, const char *step, struct rs_layout_of_type *layout,
		       uint64_t address, uint64_t count);
	void (*pointer)(struct rs_observer *self, uint64_t word);
	void (*members)(struct rs_observer *self);
};

struct rs_walk {
	struct rs_types *types;
	struct rs_observer *observer; /* or NULL */
	uint32_t *ids;                /* NULL while sampling */
	bool lost_only;
	int depth;
	struct {
		RS_ARRAY_OF(struct rs_region);
	} queue; /* still to be visited */
	struct {
		RS_ARRAY_OF(struct rs_range);
	} retyped; /* the blocks that were walked as something else before */
	/* Plain pointers gather here, and `follow` takes them all. */
	void (*follow)(struct rs_walk *walk);
	size_t word_count;
	struct rs_typed_word words[1024];
};

/* ---- For kinds. A step is a lasting text, such as "", "[]" or ".name". Layouts may be NULL. ----
 */

/* A block that a container owns. */
struct rs_target {
	uint64_t address; /* its start */
	bool interior;    /* or, with this, anywhere in it */
	uint64_t size;    /* that it must have from there on; the rest is slack */
	const char *step;
	struct rs_layout_of_type *layout; /* of the block, which gets its name and role */
	struct rs_filling filling;        /* with RS_ROLE_STORAGE; optional with RS_ROLE_INDEX */
};

/* Names the block, and gives the site from which to visit what it holds. NULL if there is no such
 * block, or it has been entered before: so a loop that ends at NULL ends. */
struct rs_site *rs_walk_enter(struct rs_walk *walk, struct rs_site *site,
			      const struct rs_target *target);
/* Values in a row, which the caller knows to lie in its value or in the block that it entered. */
void rs_walk_values(struct rs_walk *walk, struct rs_site *site, const char *step,
		    struct rs_layout_of_type *layout, uint64_t address, uint64_t count);
/* A value that may not be there, so that all it leads to is a guess. */
void rs_walk_guess(struct rs_walk *walk, struct rs_site *site, struct rs_layout_of_type *layout,
		   uint64_t address);
/* A plain pointer, which may not own its pointee. */
void rs_walk_pointer(struct rs_walk *walk, struct rs_site *site, const char *step,
		     struct rs_layout_of_type *pointee, uint64_t word);
/* The site's struct by its members, as if it had no kind. */
void rs_walk_members(struct rs_walk *walk, struct rs_site *site, uint64_t address);
/* Text or borrowed elements, which matter only to an observer. */
static inline void rs_walk_text(struct rs_walk *walk, struct rs_layout_of_type *unit,
				uint64_t address, uint64_t length)
{
	if (walk->observer)
		walk->observer->values(walk->observer, "[]", unit, address, length);
}
/* Bytes that keep nothing, whatever they look like. */
void rs_walk_unused(struct rs_walk *walk, const struct rs_site *site, struct rs_range range);
/* Pointers that do not own what they point to. */
void rs_walk_weak(struct rs_walk *walk, const struct rs_site *site, struct rs_range range);
/* Enters storage whose entries are its first, and visits them. */
void rs_walk_storage(struct rs_walk *walk, struct rs_site *site, struct rs_layout_of_type *storage,
		     uint64_t address, uint64_t entries, uint64_t capacity);

static inline uint64_t rs_walk_word(const struct rs_walk *walk, uint64_t address)
{
	const struct rs_addresses *assembled = &walk->types->assembled;
	uint64_t index = (address - RS_ASSEMBLED) / RS_WORD;
	uint64_t word;

	if (index < assembled->count)
		return assembled->at[index];
	return rs_digest_find(&walk->types->digest, walk->types->heap, address, &word) &&
			       word != RS_NO_POINTER
		       ? word
		       : rs_heap_word(walk->types->heap, address);
}

/* Likewise, but it may give RS_NO_POINTER. */
static inline uint64_t rs_walk_address(const struct rs_walk *walk, uint64_t address)
{
	uint64_t word;

	return rs_digest_find(&walk->types->digest, walk->types->heap, address, &word)
		       ? word
		       : rs_walk_word(walk, address);
}

/* Fills a struct of words. */
static inline void rs_walk_read(const struct rs_walk *walk, uint64_t address, void *words,
				size_t size)
{
	for (size_t at = 0; at < size; at += RS_WORD) {
		uint64_t word = rs_walk_word(walk, address + at);

		memcpy((char *)words + at, &word, sizeof word);
	}
}

/* An unsigned number of up to 8 bytes, which lies within one word. */
static inline uint64_t rs_walk_number(const struct rs_walk *walk, uint64_t address, uint64_t size)
{
	uint64_t bits = rs_walk_word(walk, address) >> address % RS_WORD * 8;

	return size < RS_WORD ? bits & ((UINT64_C(1) << 8 * size) - 1) : bits;
}

/* The layout must have a kind. */
void rs_walk_observe(struct rs_types *types, struct rs_layout_of_type *layout, uint64_t address,
		     struct rs_observer *observer);

/* ---- For the carrier ---- */

void rs_walk_region(struct rs_walk *walk, struct rs_region region);
void rs_walk_variable(struct rs_walk *walk, const struct rs_typed_variable *variable);

/* From `site`, which may be NULL, to a block of `type` that holds `layout`. */
struct rs_lead rs_walk_lead(struct rs_types *types, const struct rs_site *site,
			    const struct rs_type *type, struct rs_layout_of_type *layout,
			    uint64_t trust);
/* Gives the block this link if it has no better. True if it is then to be visited. */
bool rs_walk_claim(struct rs_walk *walk, uint64_t start, uint32_t rank, const struct rs_link *link);
