/* No pointer carries a type to a lost block, or through a `void *`. Such a block is named after the
 * typed blocks of its size and shape, if those are all of one type. */
#include <search.h>

#include "libheap/types/types.h"

struct likeness {
	struct {
		uint64_t size;
		char shape[RS_SHAPE_WORDS];
	} key;
	const struct rs_type *type; /* NULL if several look like this */
};

static int compare_likenesses(const void *left, const void *right)
{
	return memcmp(left, right, sizeof((struct likeness *)NULL)->key);
}

static struct likeness *find(struct rs_types *types, uint64_t size, const char *shape,
			     struct likeness *wanted)
{
	wanted->key.size = size;
	memcpy(wanted->key.shape, shape, sizeof wanted->key.shape);
	struct likeness **found = tfind(wanted, &types->likenesses, compare_likenesses);

	return found ? *found : NULL;
}

void rs_likeness_learn(struct rs_types *types, uint64_t start, const struct rs_type *type)
{
	uint64_t size = rs_blocks_size(&types->heap->blocks, start);
	struct likeness wanted = { .type = type };
	struct rs_look look;

	rs_block_look(types->heap, start, size, &look);
	/* Without a pointer, too much looks alike. */
	if (!strpbrk(look.shape, "pm"))
		return;
	struct likeness *known = find(types, size, look.shape, &wanted);

	if (known) {
		known->type = known->type == type ? type : NULL;
		return;
	}
	known = malloc(sizeof *known);
	if (!known || !tsearch(memcpy(known, &wanted, sizeof wanted), &types->likenesses,
			       compare_likenesses)) {
		free(known);
		types->failed = true;
	}
}

const struct rs_type *rs_likeness_guess(struct rs_types *types, uint64_t size, const char *shape)
{
	struct likeness wanted;
	const struct likeness *known = find(types, size, shape, &wanted);

	/* The size of an array says nothing. */
	if (!known || !known->type || strchr(known->type->name, '['))
		return NULL;
	return rs_types_intern(types, RS_BY_STRUCTURE, "%s", known->type->name);
}
