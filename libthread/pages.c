#include "libthread/pages.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "arch/x86_64/abi.h"
#include "libthread/proc.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)
/* A page of MADV_GUARD_INSTALL shows as swapped, but holds nothing. */
#define PAGEMAP_GUARD (UINT64_C(1) << 58)

/* struct page_region and struct pm_scan_arg of <linux/fs.h>. */
struct scan_region {
	struct rs_range range;
	uint64_t categories;
};

struct scan_request {
	uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
	uint64_t inverted, all_of, any_of, returned;
};

_Static_assert(RS_PAGEMAP_SCAN == _IOWR('f', 16, struct scan_request), "the kernel's number");

enum {
	IS_FILE = 1 << 2,
	IS_PRESENT = 1 << 3,
	IS_SWAPPED = 1 << 4,
	IS_ZERO_PAGE = 1 << 5,
	BATCH = 4096,
};

static int failed(const struct rs_space *space, struct rs_error *err)
{
	if (errno == ESRCH)
		return rs_fail(err, RS_EAGAIN,
			       "the process ended or replaced its program; try again");
	return rs_fail_os(err, errno, "cannot read the page map of thread %d", space->tid);
}

static int read_entries(const struct rs_space *space, struct rs_range range,
			enum rs_page_choice choice, struct rs_ranges *pages, struct rs_error *err)
{
	uint64_t unwanted = PAGEMAP_GUARD | (choice == RS_PAGES_WRITTEN ? PAGEMAP_FILE : 0);
	uint64_t entries[BATCH];

	for (uint64_t page = range.start / RS_PAGE; page < range.end / RS_PAGE;) {
		size_t wanted = rs_min(BATCH, range.end / RS_PAGE - page);
		ssize_t got = pread(space->pagemap, entries, wanted * sizeof *entries,
				    (off_t)(page * sizeof *entries));

		if (got == 0)
			errno = ESRCH;
		if (got <= 0)
			return failed(space, err);
		for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, page++)
			if ((entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)) &&
			    !(entries[i] & unwanted) &&
			    !rs_ranges_add(pages, (struct rs_range){ page * RS_PAGE,
								     (page + 1) * RS_PAGE }))
				return rs_fail_memory(err);
	}
	return RS_OK;
}

int rs_pages_existing(const struct rs_space *space, struct rs_range range,
		      enum rs_page_choice choice, struct rs_ranges *pages, struct rs_error *err)
{
	struct scan_region regions[BATCH / 8] = { 0 };
	uint64_t unwanted = IS_ZERO_PAGE | (choice == RS_PAGES_WRITTEN ? IS_FILE : 0);
	struct scan_request request = { .size = sizeof request,
					.start = range.start,
					.end = range.end,
					.regions = (uintptr_t)regions,
					.region_count = RS_COUNT(regions),
					.inverted = unwanted,
					.all_of = unwanted,
					.any_of = IS_PRESENT | IS_SWAPPED,
					.returned = IS_SWAPPED };

	for (; request.start < range.end; request.start = request.walk_end) {
		int count = ioctl(space->pagemap, RS_PAGEMAP_SCAN, &request);

		if (count < 0)
			return errno == ENOTTY ? read_entries(space, range, choice, pages, err)
					       : failed(space, err);
		for (int i = 0; i < count; i++) {
			/* Only the entries tell a guard from swap on every kernel. */
			if (regions[i].categories & IS_SWAPPED) {
				if (read_entries(space, regions[i].range, choice, pages, err) < 0)
					return err->code;
			} else if (!rs_ranges_add(pages, regions[i].range)) {
				return rs_fail_memory(err);
			}
		}
		/* The kernel can report an end that lies before the regions which it gave. */
		if (count > 0)
			request.walk_end = rs_max(request.walk_end, regions[count - 1].range.end);
	}
	return RS_OK;
}

bool rs_pages_can_skip(const struct rs_space *space)
{
	struct scan_request nothing = { .size = sizeof nothing };

	return ioctl(space->pagemap, RS_PAGEMAP_SCAN, &nothing) == 0 || errno != ENOTTY;
}

bool rs_pages_any(const struct rs_space *space, struct rs_range range)
{
	struct scan_region first = { 0 };
	struct scan_request request = { .size = sizeof request,
					.start = range.start,
					.end = range.end,
					.regions = (uintptr_t)&first,
					.region_count = 1,
					.max_pages = 1,
					.any_of = IS_PRESENT | IS_SWAPPED,
					.inverted = IS_FILE,
					.all_of = IS_FILE };

	return ioctl(space->pagemap, RS_PAGEMAP_SCAN, &request) > 0;
}

static bool counts_pages(struct rs_cursor line)
{
	static const char *const keys[] = { "Rss:", "Swap:", "Shared_Hugetlb:",
					    "Private_Hugetlb:" };
	uint64_t kib;

	for (size_t i = 0; i < RS_COUNT(keys); i++)
		if (rs_cursor_literal(&line, keys[i]))
			return !rs_cursor_number(&line, 10, &kib) || kib > 0;
	return false;
}

bool rs_pages_parse_heading(struct rs_cursor line, struct rs_range *range)
{
	struct rs_range parsed;

	if (!rs_cursor_number(&line, 16, &parsed.start) || !rs_cursor_literal(&line, "-") ||
	    !rs_cursor_number(&line, 16, &parsed.end))
		return false;
	*range = parsed;
	return true;
}

int rs_pages_list_mappings(const struct rs_space *space, bool populated, struct rs_ranges *listed,
			   struct rs_error *err)
{
	struct rs_maps_text text = { 0 };
	struct rs_range range = { 0 };
	bool has_pages = false;
	int status = rs_space_read_text(space, "smaps", &text, err);
	struct rs_cursor in = rs_cursor_over(text.at, text.count);

	for (struct rs_cursor line; status == RS_OK && rs_cursor_until(&in, '\n', &line);) {
		if (rs_pages_parse_heading(line, &range))
			has_pages = false;
		else if (counts_pages(line))
			has_pages = true;
		else if (rs_cursor_literal(&line, "VmFlags:") && has_pages == populated &&
			 !rs_ranges_add(listed, range))
			status = rs_fail_memory(err);
	}
	rs_array_free(&text);
	return status;
}
