#include "libthread/fork_memory.h"

#include "libthread/memory_plan.h"
#include "libthread/pages.h"

static void free_mappings(struct rs_mappings *mappings)
{
	rs_array_free(mappings);
}

int rs_fork_outline_likely(const struct rs_space *space, const struct rs_mappings *mappings,
			   const struct rs_ranges *unforked, struct rs_memory *outline,
			   struct rs_error *err)
{
	RS_CLEANUP(free_mappings) struct rs_mappings chosen = { 0 };
	struct rs_notes ignored = { 0 };

	for (size_t i = 0; i < mappings->count; i++)
		if (rs_ranges_hold(unforked, mappings->at[i].range.start) &&
		    !rs_array_push(&chosen, mappings->at[i]))
			return rs_fail_memory(err);
	return rs_outline_all(space, &chosen, false, outline, &ignored, err);
}

/* .assume.all-or-none: of a private mapping, a child gets all pages or none. So we need not trust
 * the flags that we saw before the stop, which would take as long as the fork to read again. */
int rs_fork_outline_lacking(const struct rs_space *process, const struct rs_space *child,
			    struct rs_image *image, struct rs_memory *outline,
			    struct rs_mappings *inherited, struct rs_error *err)
{
	RS_CLEANUP(free_mappings) struct rs_mappings lacking = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges populated = { 0 };
	bool can_ask = rs_pages_can_skip(child);

	if (!can_ask && rs_pages_list_mappings(child, true, &populated, err) < 0)
		return err->code;
	for (size_t i = 0; i < image->mappings.count; i++) {
		const struct rs_mapping *mapping = &image->mappings.at[i];
		bool in_child = !(mapping->access & RS_SHARED) && !rs_mapping_is_device(mapping) &&
				(can_ask ? rs_pages_any(child, mapping->range)
					 : rs_ranges_hold(&populated, mapping->range.start));

		if (!rs_array_push(in_child ? inherited : &lacking, *mapping))
			return rs_fail_memory(err);
	}
	return rs_outline_all(process, &lacking, false, outline, &image->notes, err);
}
