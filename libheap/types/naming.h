/* What a runtime says of its objects, so that they have types and paths as other blocks do. An
 * object is known by its address, which need not be its block's start, nor in any block. */
#pragma once

#include "libheap/types/types.h"

enum rs_member_kind {
	RS_MEMBER_ATTRIBUTE,
	RS_MEMBER_CLASS,
	RS_MEMBER_ELEMENT, /* the `index`th */
	RS_MEMBER_KEY,     /* likewise */
	RS_MEMBER_VALUE,   /* of `key` */
	/* A buffer or helper that belongs to the object. It comes before the members in it. */
	RS_MEMBER_PART,
};

struct rs_object_member {
	enum rs_member_kind kind;
	/* As a link has it, and so with no contents: ".lines" or "[]"; "" if it has no name. */
	const char *step;
	uint64_t slot;
	uint64_t value;
	uint64_t index;
	uint64_t key;
	const char *label; /* of one without a name: what it is, or NULL; `index` is its offset */
	/* The runtime's code for a value that is no reference, and is read from `slot`; else 0. */
	uint8_t scalar;
	uint8_t scalar_key; /* likewise; `key` is then its address */
};

struct rs_member_visitor {
	void (*see)(struct rs_member_visitor *visitor, const struct rs_object_member *member);
	bool wants_scalars;
	bool done;           /* no more are wanted */
	bool knows_part;     /* `see` may say so of a part, whose members are then left out */
	uint64_t entry_size; /* a visit may say what one entry takes of the parts */
};

/* A value that can be written down. */
struct rs_literal {
	char *text;
	size_t size;  /* of that buffer */
	bool is_text; /* else it is a number or a constant */
	bool cut;
};

struct rs_owner;

/* What a finding of kind `retained` is about. */
struct rs_hoard {
	const char *path;
	const char *const *way; /* the types on that path, innermost first; NULL ends it */
	bool many;              /* it has many entries, and not a few large ones */
	bool roomy;             /* most of it is unused capacity */
	const struct rs_owner *owner;
	const char *bulk; /* the path of its largest part */
};

struct rs_naming {
	/* The object in the block at `start`, or 0. */
	uint64_t (*object_in)(struct rs_types *types, uint64_t start);
	/* Its evidence is RS_BY_RUNTIME. Containers have the role of storage, and the language's
	 * other own types that of a node. NULL if there is no object. */
	const struct rs_type *(*type_of)(struct rs_types *types, uint64_t object);
	/* Gives the number of a container's entries, unless the visitor was done early. */
	uint64_t (*visit)(struct rs_types *types, uint64_t object,
			  struct rs_member_visitor *visitor);
	/* Writes the step with its index, and with `contents` its key: "[12]", "['order-7']". */
	void (*spell)(struct rs_types *types, const struct rs_object_member *member, bool contents,
		      char *text, size_t size);
	/* False if the object is no such value. */
	bool (*express)(struct rs_types *types, uint64_t object, struct rs_literal *literal);
	void (*advise)(const struct rs_hoard *hoard, char *text, size_t size);
	/* Optional: the step to a lone object that no one member leads to, as from rs_types_text().
	 */
	const char *(*detour_to)(struct rs_types *types, const struct rs_type *type);
	/* Of a runtime that has scalars: writes one, and gives its size. */
	size_t (*write_scalar)(struct rs_types *types, const struct rs_object_member *member,
			       char *text, size_t size);
};

/* NULL if the heap has no runtime's objects. */
const struct rs_naming *rs_naming_of(const struct rs_types *types);

/* A place for what is costly to work out from three words. It holds NULL if they are new, or were
 * forgotten; and is good until the next call. */
static inline const void **rs_types_memo(struct rs_types *types, uint64_t a, uint64_t b, uint64_t c)
{
	uint64_t hash = (a + b * 31 + c * 1021) * UINT64_C(0x9e3779b97f4a7c15);
	struct rs_recollection *memo = &types->memos[(hash >> 32) % RS_COUNT(types->memos)];

	if (memo->key[0] != a || memo->key[1] != b || memo->key[2] != c)
		*memo = (struct rs_recollection){ { a, b, c }, NULL };
	return &memo->answer;
}
