#include "libthread/memory_plan.h"

#include <errno.h>
#include <inttypes.h>

#include "arch/x86_64/abi.h"
#include "libthread/files.h"
#include "libthread/pages.h"

/* Reading a shared page that does not exist creates it, or waits for a disk. Up to here, we do. */
#define SMALL_SHARED (16 * RS_MIB)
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

/* The file knows which pages hold data, also those that this process never touched. */
static bool find_data(struct planner *planner, const struct rs_mapping *mapping)
{
	RS_AUTO_CLOSE int fd = rs_files_open_mapped(planner->space, mapping);
	uint64_t end = mapping->offset + rs_range_size(mapping->range);
	uint64_t base = mapping->range.start - mapping->offset;

	planner->pages.count = 0;
	for (uint64_t at = mapping->offset; fd >= 0 && at < end;) {
		off_t data = lseek(fd, (off_t)at, SEEK_DATA);
		off_t hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);

		if (hole < 0)
			return errno == ENXIO;
		at = rs_min(end, rs_align_up((uint64_t)hole, RS_PAGE));
		if (!rs_ranges_add(&planner->pages,
				   (struct rs_range){ base + rs_align_down((uint64_t)data, RS_PAGE),
						      base + at }))
			return false;
	}
	return fd >= 0;
}

static int plan_shared(struct planner *planner, const struct rs_mapping *mapping)
{
	struct rs_range range = mapping->range;
	bool memory = rs_mapping_is_shared_memory(mapping);
	bool small = rs_range_size(range) <= SMALL_SHARED;

	if (!memory && !(mapping->access & RS_WRITE))
		return RS_OK;
	if ((memory || small) && !rs_mapping_is_hugetlb(mapping)) {
		if (find_data(planner, mapping))
			return plan_found(planner, range, true);
		if (small)
			return add(planner->outline, range, RS_PRESENT)
				       ? RS_OK
				       : rs_fail_memory(planner->err);
	}
	if (find_pages(planner, range, RS_PAGES_ALL) < 0)
		return planner->err->code;
	uint64_t left_out = rs_range_size(range) - rs_ranges_size(&planner->pages);

	if (left_out > 0 && memory)
		rs_notes_gap(planner->notes, "shared-memory-skipped", 0, range.start,
			     "%" PRIu64 " bytes of shared memory at 0x%" PRIx64
			     " that the process has not touched were not read; %s",
			     left_out, range.start,
			     rs_mapping_is_hugetlb(mapping)
				     ? "reading huge pages would allocate them"
				     : "run rootscan as root");
	else if (left_out > 0)
		rs_notes_remark(
			planner->notes, "file-partly-read",
			"of the large shared file %.200s, only the resident pages were read",
			mapping->name);
	return plan_found(planner, range, false);
}

/* A file's code, or the headers before it. */
static bool is_code_or_headers(const struct rs_mappings *mappings, const struct rs_mapping *mapping)
{
	const struct rs_mapping *next = mapping + 1;

	return (mapping->access & RS_EXECUTE) ||
	       (next < mappings->at + mappings->count && next->inode == mapping->inode &&
		(next->access & RS_EXECUTE));
}

static int plan_mapping(struct planner *planner, const struct rs_mapping *mapping)
{
	bool anonymous = rs_mapping_is_anonymous(mapping);

	if (rs_mapping_is_device(mapping))
		return RS_OK;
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
		if (!(mappings->at[i].access & RS_SHARED))
			reserved += rs_range_size(mappings->at[i].range);
	return reserved >= VAST;
}

int rs_outline_all(const struct rs_space *space, const struct rs_mappings *mappings, bool ending,
		   struct rs_memory *outline, struct rs_notes *notes, struct rs_error *err)
{
	struct planner planner = { .space = space,
				   .mappings = mappings,
				   .ending = ending,
				   .outline = outline,
				   .notes = notes,
				   .err = err };
	int status = is_vast(mappings) && !rs_pages_can_skip(space)
			     ? rs_pages_list_mappings(space, false, &planner.empty, err)
			     : RS_OK;

	outline->count = 0;
	for (size_t i = 0; status == RS_OK && i < mappings->count; i++)
		status = plan_mapping(&planner, &mappings->at[i]);
	rs_ranges_free(&planner.empty);
	rs_ranges_free(&planner.pages);
	return status;
}
