#include "libthread/memory_plan.h"

#include <inttypes.h>

#include "arch/arch.h"
#include "libthread/pages.h"

/* From here, a kernel that cannot skip is slower to list a mapping's pages than to count all. */
#define VAST (8 * RS_GIB)

struct planner {
	const struct rs_space *space;
	const struct rs_mappings *mappings;
	bool ending;
	struct rs_memory *outline;
	struct rs_notes *notes;
	struct rs_ranges empty; /* mappings that need no asking */
	struct rs_ranges pages;
	struct rs_shared_plan shared;
	struct rs_error *err;
};

static bool add(struct rs_memory *outline, struct rs_range range, enum rs_content content)
{
	return rs_memory_add(outline, (struct rs_extent){ .range = range, .content = content });
}

bool rs_outline_with_zeroes(struct rs_memory *outline, struct rs_range range,
			    const struct rs_ranges *existing)
{
	for (size_t i = 0; i < existing->count; range.start = existing->at[i++].end)
		if (!add(outline, (struct rs_range){ range.start, existing->at[i].start },
			 RS_ZERO) ||
		    !add(outline, existing->at[i], RS_PRESENT))
			return false;
	return add(outline, range, RS_ZERO);
}

/* Plans the pages found. The others are zero if `rest_is_zero`, and else left out. */
static int plan_found(struct planner *planner, struct rs_range range, bool rest_is_zero)
{
	bool done =
		!rest_is_zero || rs_outline_with_zeroes(planner->outline, range, &planner->pages);

	for (size_t i = 0; !rest_is_zero && done && i < planner->pages.count; i++)
		done = add(planner->outline, planner->pages.at[i], RS_PRESENT);
	return done ? RS_OK : rs_fail_memory(planner->err);
}

static int find_pages(struct planner *planner, struct rs_range range, enum rs_page_choice choice)
{
	planner->pages.count = 0;
	if (rs_ranges_hold(&planner->empty, range.start))
		return RS_OK;
	return rs_pages_existing(planner->space, range, choice, &planner->pages, planner->err);
}

static int plan_shared(struct planner *planner, const struct rs_mapping *mapping)
{
	bool whole = false;

	if (!(mapping->access & RS_WRITE) && !rs_mapping_is_memory_file(mapping))
		return RS_OK;
	if (find_pages(planner, mapping->range, RS_PAGES_ALL) < 0)
		return planner->err->code;
	if (!rs_mapping_is_queue(mapping)) {
		if (rs_shared_plan_add(&planner->shared, mapping, &planner->pages, &whole,
				       planner->err) < 0)
			return planner->err->code;
	} else if (planner->pages.count == 0) {
		rs_notes_remark(
			planner->notes, "queue-not-read",
			"this kernel does not show %.100s, so a block that only a request in "
			"flight points to may look leaked; Linux 6.10 does",
			mapping->name);
	}
	return plan_found(planner, mapping->range, whole);
}

static void note_device(struct rs_notes *notes, const struct rs_mapping *mapping)
{
	uint64_t size = rs_range_size(mapping->range);
	uint64_t start = mapping->range.start;

	if (rs_mapping_is_secret(mapping))
		rs_notes_gap(notes, "secret-memory", 0, start,
			     "%" PRIu64 " bytes of memfd_secret memory at 0x%" PRIx64
			     " may hold roots, and the kernel lets no other process read them",
			     size, start);
	else if ((mapping->access & RS_WRITE) && !rs_mapping_is_feed(mapping))
		rs_notes_gap(
			notes, "device-memory", 0, start,
			"%" PRIu64 " bytes of %.150s at 0x%" PRIx64
			" may hold roots, and were not read since that could disturb the device",
			size, mapping->name, start);
}

/* A file's code, or the headers before it. */
static bool is_code_or_headers(const struct rs_mappings *mappings, const struct rs_mapping *mapping)
{
	const struct rs_mapping *next = mapping + 1;

	return (mapping->access & RS_EXECUTE) ||
	       (next < rs_array_end(mappings) && next->inode == mapping->inode &&
		(next->access & RS_EXECUTE));
}

static int plan_mapping(struct planner *planner, const struct rs_mapping *mapping)
{
	bool anonymous = rs_mapping_is_anonymous(mapping);

	if (rs_mapping_is_device(mapping)) {
		note_device(planner->notes, mapping);
		return RS_OK;
	}
	if (mapping->access & RS_SHARED)
		return plan_shared(planner, mapping);
	if (strcmp(mapping->name, "[vdso]") == 0)
		return !planner->ending || add(planner->outline, mapping->range, RS_PRESENT)
			       ? RS_OK
			       : rs_fail_memory(planner->err);
	/* A page that is still the file's holds no address of this run. */
	bool all = anonymous || (mapping->access & RS_WRITE) ||
		   (planner->ending && is_code_or_headers(planner->mappings, mapping));

	if (find_pages(planner, mapping->range, all ? RS_PAGES_ALL : RS_PAGES_WRITTEN) < 0)
		return planner->err->code;
	return plan_found(planner, mapping->range, anonymous);
}

static bool is_vast(const struct rs_mappings *mappings)
{
	uint64_t reserved = 0;

	for (size_t i = 0; i < mappings->count; i++)
		reserved += rs_range_size(mappings->at[i].range);
	return reserved >= VAST;
}

int rs_outline_all(const struct rs_space *space, const struct rs_mappings *mappings, bool ending,
		   struct rs_early *early, struct rs_memory *outline, struct rs_notes *notes,
		   struct rs_error *err)
{
	struct planner planner = { .space = space,
				   .mappings = mappings,
				   .ending = ending,
				   .outline = outline,
				   .notes = notes,
				   .shared = { .space = space, .early = early, .notes = notes },
				   .err = err };
	int status = is_vast(mappings) && !rs_pages_can_skip(space)
			     ? rs_pages_list_mappings(space, RS_MAPPINGS_EMPTY, &planner.empty, err)
			     : RS_OK;

	outline->count = 0;
	for (size_t i = 0; status == RS_OK && i < mappings->count; i++)
		status = plan_mapping(&planner, &mappings->at[i]);
	rs_shared_plan_end(&planner.shared);
	rs_ranges_free(&planner.empty);
	rs_ranges_free(&planner.pages);
	return status;
}
