#include "libclr/objects.h"

#include "arch/arch.h"
#include "libclr/names.h"
#include "libclr/types.h"

#define LONGEST_SEARCH (2 * RS_PAGE)

/* The collector keeps marks in its low bits. */
static uint64_t type_at(struct rs_clr *clr, uint64_t object)
{
	return rs_align_down(rs_clr_word(clr, object), RS_WORD);
}

const char *rs_clr_object_type(struct rs_clr *clr, uint64_t address)
{
	return rs_clr_type_name(clr, type_at(clr, address), false);
}

/* Spares us from fetching whatever a field points to. */
static bool may_be_type(const struct rs_clr *clr, struct rs_range heap, uint64_t word)
{
	if (word == 0 || word % RS_WORD != 0 || rs_range_holds(heap, word))
		return false;
	const struct rs_mapping *mapping = rs_mappings_find(&clr->subject->image->mappings, word);

	return mapping && (mapping->access & RS_WRITE);
}

const char *rs_clr_enclosing_type(struct rs_clr *clr, struct rs_range heap, uint64_t address)
{
	uint64_t faults = clr->faults;
	struct rs_clr_type type;

	for (uint64_t at = rs_align_down(address, RS_WORD);
	     rs_range_holds(heap, at) && address - at < LONGEST_SEARCH; at -= RS_WORD) {
		uint64_t word = rs_clr_word(clr, at);

		if (clr->faults != faults)
			break;
		if (!may_be_type(clr, heap, word) || !rs_clr_read_type(clr, word, &type)) {
			faults = clr->faults;
			continue;
		}
		uint64_t items = type.item_size ? rs_clr_get(clr, at, RS_CLR_ARRAY_LENGTH) : 0;

		/* The base size includes the word before the next object. */
		return address - at < type.base_size + items * type.item_size
			       ? rs_clr_type_name(clr, word, true)
			       : "";
	}
	return "";
}
