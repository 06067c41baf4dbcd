/* The one visitor of an object's references. It allocates nothing. What it does not give, in the
 * object's block and in its buffers, is no reference, and is muted. */
#pragma once

#include "libheap/runtimes/cpython/object.h"

struct rs_py_reference {
	uint64_t slot;  /* in the object's block, or in a buffer that was given before */
	uint64_t value; /* never 0; an object's address, without any tag, unless `hold` says not */
	enum rs_py_hold hold;
	enum rs_py_naming naming;
	uint64_t name;
	const char *member;     /* or NULL; lives as long as `py` */
	struct rs_range buffer; /* the block, for RS_PY_BUFFER */
	uint64_t frame;         /* for RS_PY_LOCAL */
};

/* Gives false to end the visit. */
typedef bool rs_py_see(void *context, const struct rs_py_reference *reference);

/* False if the object has words of unknown meaning; those that may be pointers were RS_PY_MAYBE. */
bool rs_py_visit(const struct rs_py *py, const struct rs_py_object *object, rs_py_see *see,
		 void *context);

/* ---- For the `visit` of a structure ---- */

struct rs_py_visit {
	const struct rs_py *py;
	const struct rs_py_object *object;
	rs_py_see *see;
	void *context;
	bool ended; /* by `see` */
	bool exact;
};

static inline void rs_py_give(struct rs_py_visit *visit, const struct rs_py_reference *reference)
{
	if (reference->value >= RS_PAGE && !visit->ended)
		visit->ended = !visit->see(visit->context, reference);
}

static inline void rs_py_give_slot(struct rs_py_visit *visit, uint64_t slot, enum rs_py_hold hold,
				   enum rs_py_naming naming, uint64_t name, const char *member)
{
	rs_py_give(visit, &(struct rs_py_reference){ .slot = slot,
						     .value = rs_py_word(visit->py, slot),
						     .hold = hold,
						     .naming = naming,
						     .name = name,
						     .member = member });
}

/* Gives the word at `slot` as RS_PY_BUFFER, and the block that it points into. If there is no such
 * block, the range is empty. */
struct rs_range rs_py_give_buffer(struct rs_py_visit *visit, uint64_t slot, const char *member);
/* Gives each word of `range` with that hold. */
void rs_py_give_words(struct rs_py_visit *visit, struct rs_range range, enum rs_py_hold hold);
/* Gives the values of a split table by the names in `keys`, up to `end`. */
void rs_py_give_values(struct rs_py_visit *visit, uint64_t values, uint64_t end, uint64_t keys,
		       enum rs_py_naming naming);
