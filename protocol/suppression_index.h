/* Finds the few rules that can match a block. A rule is filed under its size, if it gives just one,
 * and under what one of its globs begins with. A zeroed index is empty. */
#pragma once

#include "base/array.h"
#include "base/map.h"

/* In the order in which they are likely to tell rules apart. */
enum rs_glob {
	RS_GLOB_TEXT,
	RS_GLOB_STACK,
	RS_GLOB_TYPE,
	RS_GLOB_SHAPE,
	RS_GLOBS
};

/* What the rules of one drawer are filed under. */
struct rs_rule_drawer {
	enum rs_glob glob;
	bool by_size;
	size_t length; /* of the beginning; SIZE_MAX for all of it */
};

struct rs_rule_index {
	RS_ARRAY_OF(struct rs_rule_drawer);
	struct rs_map newest; /* by drawer and key, the number of a rule */
};

/* `size` is 0 for several, a glob may be NULL, and `number` is not 0. `older` gets the rule that
 * was last filed in the same place, or 0. False if memory ran out. */
bool rs_rule_index_add(struct rs_rule_index *index, uint64_t size, char *const globs[RS_GLOBS],
		       uint32_t number, uint32_t *older);

/* The newest rule in that drawer that may match, or 0. */
uint32_t rs_rule_index_find(const struct rs_rule_index *index, size_t drawer, uint64_t size,
			    const char *const texts[RS_GLOBS]);

void rs_rule_index_free(struct rs_rule_index *index);
