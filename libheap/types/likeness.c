/* No pointer carries a type to a lost block, or through a `void *`. Such a block is named after the
 * typed blocks of its size and shape, if those are all of one type. */
#include "libheap/types/layouts.h"

struct likeness {
	uint64_t size;
	char shape[RS_SHAPE_WORDS];
};

struct sample {
	const struct rs_type *type; /* NULL if several look so */
	const struct rs_type *guess;
};

static struct likeness likeness_of(uint64_t size, const char *shape)
{
	struct likeness likeness = { .size = size };

	memcpy(likeness.shape, shape, sizeof likeness.shape);
	return likeness;
}

void rs_likeness_learn(struct rs_types *types, uint64_t start, const struct rs_type *type)
{
	uint64_t size = rs_blocks_size(&types->heap->blocks, start);
	struct rs_look look;

	rs_block_look(types->heap, start, size, &look);
	/* Without a pointer, too much looks alike. */
	if (!strpbrk(look.shape, "pm"))
		return;
	struct likeness key = likeness_of(size, look.shape);
	struct sample *known = rs_map_find(&types->likenesses, &key, sizeof key);

	if (!known)
		types->failed |= !rs_map_add(&types->likenesses, &key, sizeof key,
					     &(struct sample){ type, NULL }, sizeof *known);
	else if (known->type && known->type->name != type->name)
		known->type = NULL;
}

const struct rs_type *rs_likeness_guess(struct rs_types *types, uint64_t size, const char *shape)
{
	struct likeness key = likeness_of(size, shape);
	struct sample *sample = rs_map_find(&types->likenesses, &key, sizeof key);

	if (!sample || !sample->type || sample->guess)
		return sample && sample->type ? sample->guess : NULL;
	struct rs_type type = *sample->type;

	/* The size of an array says nothing, and a class would have told itself. */
	if (type.array || type.layout->form != RS_FORM_STRUCT || type.evidence != RS_BY_DWARF ||
	    type.layout->size > size)
		return NULL;
	type.evidence = RS_BY_STRUCTURE;
	return sample->guess = rs_types_add(types, type);
}
