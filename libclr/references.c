/* The descriptor lies below its type: a count, and then the series, each below the last. */
#include "libclr/references.h"

enum {
	MOST_SERIES = 1 << 20
};

struct series {
	uint64_t size; /* less that of the whole object */
	uint64_t offset;
};

/* With a negative count, the first series has the offset of the first reference, and these from
 * its size downwards. They repeat for each element. */
struct stride {
	uint32_t references, skipped_bytes;
};

static bool add(struct rs_clr *clr, struct rs_ranges *runs, struct rs_range run,
		struct rs_range room)
{
	if ((run.start | run.end) % RS_WORD != 0 || run.start < room.start ||
	    run.end <= run.start || run.end > room.end)
		return false;
	clr->out_of_memory |= !rs_ranges_add(runs, run);
	return true;
}

static bool list_in_object(struct rs_clr *clr, uint64_t top, uint64_t count,
			   const struct rs_clr_type *type, struct rs_ranges *runs)
{
	struct rs_range room = { RS_WORD, type->base_size - RS_WORD };
	struct series series;

	for (uint64_t i = 0; i < count; i++)
		if (!rs_clr_copy(clr, top - i * sizeof series, &series, sizeof series) ||
		    !add(clr, runs,
			 (struct rs_range){ series.offset,
					    series.offset + series.size + type->base_size },
			 room))
			return false;
	return true;
}

static bool list_in_struct(struct rs_clr *clr, uint64_t top, uint64_t count,
			   const struct rs_clr_type *type, struct rs_ranges *runs)
{
	uint64_t first = rs_clr_word(clr, top + RS_WORD) - rs_clr_elements_at(type);
	uint64_t at = first;
	struct stride stride;

	for (uint64_t i = 0; i < count; i++) {
		if (!rs_clr_copy(clr, top - i * sizeof stride, &stride, sizeof stride) ||
		    !add(clr, runs, (struct rs_range){ at, at + stride.references * RS_WORD },
			 (struct rs_range){ 0, type->item_size }))
			return false;
		at += stride.references * RS_WORD + stride.skipped_bytes;
	}
	return at - first == type->item_size;
}

bool rs_clr_list_references(struct rs_clr *clr, uint64_t address, const struct rs_clr_type *type,
			    struct rs_ranges *runs)
{
	if (!type->has_references)
		return true;
	uint64_t count = rs_clr_word(clr, address - RS_WORD);
	uint64_t top = address - RS_WORD - sizeof(struct series);
	struct rs_range element = { 0, type->item_size };
	bool fits;

	if (type->item_size == 0)
		fits = count - 1 < MOST_SERIES && list_in_object(clr, top, count, type, runs);
	else if (type->item_size % RS_WORD != 0)
		fits = false;
	else if (count == 1)
		fits = rs_clr_word(clr, top + RS_WORD) == rs_clr_elements_at(type) &&
		       add(clr, runs, element, element);
	else
		fits = -count - 1 < MOST_SERIES && list_in_struct(clr, top, -count, type, runs);
	rs_ranges_normalise(runs);
	return fits;
}
