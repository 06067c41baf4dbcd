#include "libthread/pages.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "arch/arch.h"
#include "libthread/proc.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)
/* A page of MADV_GUARD_INSTALL shows as swapped, but holds nothing. Linux 6.15 added the bit. */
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
	IS_GUARD = 1 << 8,
	BATCH = 4096,
};

static int failed(const struct rs_space *space, struct rs_error *err)
{
	if (errno == ESRCH)
		return rs_fail(err, RS_EAGAIN,
			       "the process ended or replaced its program; try again");
	return rs_fail_os(err, errno, "cannot read the page map of thread %d", space->tid);
}

/* Gives how many there are, or 0 with errno set. */
static size_t get_entries(const struct rs_space *space, uint64_t page, uint64_t *entries,
			  size_t wanted)
{
	ssize_t got = pread(space->pagemap, entries, wanted * sizeof *entries,
			    (off_t)(page * sizeof *entries));

	if (got == 0)
		errno = ESRCH;
	return got > 0 ? (size_t)got / sizeof *entries : 0;
}

static enum rs_page_state state_of(uint64_t entry)
{
	if (entry & PAGEMAP_PRESENT)
		return entry & (PAGEMAP_EXCLUSIVE | PAGEMAP_FILE) ? RS_PAGE_RESIDENT
								  : RS_PAGE_COPY_ON_WRITE;
	if (entry & PAGEMAP_GUARD)
		return RS_PAGE_GUARD;
	return entry & PAGEMAP_SWAPPED ? RS_PAGE_SWAPPED : RS_PAGE_ABSENT;
}

size_t rs_pages_states(const struct rs_space *space, struct rs_range range,
		       enum rs_page_state states[RS_PAGES_AT_ONCE])
{
	uint64_t entries[RS_PAGES_AT_ONCE];
	uint64_t first = range.start / RS_PAGE;
	size_t count = get_entries(space, first, entries,
				   rs_min((range.end - 1) / RS_PAGE + 1 - first, RS_PAGES_AT_ONCE));

	for (size_t i = 0; i < count; i++)
		states[i] = state_of(entries[i]);
	return count;
}

bool rs_pages_is_guard(const struct rs_space *space, uint64_t address, enum rs_page_state state)
{
	return state == RS_PAGE_GUARD ||
	       (state == RS_PAGE_SWAPPED &&
		pread(space->memory, &(char){ 0 }, 1, (off_t)address) < 0 && errno == EIO);
}

bool rs_pages_hold_guard(const struct rs_space *space, struct rs_range range)
{
	enum rs_page_state states[RS_PAGES_AT_ONCE];

	for (uint64_t end = rs_align_up(range.end, RS_PAGE), start; end > range.start;
	     end = start) {
		start = end - rs_min(end - rs_align_down(range.start, RS_PAGE),
				     RS_PAGES_AT_ONCE * RS_PAGE);
		for (size_t i = rs_pages_states(space, (struct rs_range){ start, end }, states);
		     i-- > 0;)
			if (rs_pages_is_guard(space, start + i * RS_PAGE, states[i]))
				return true;
	}
	return false;
}

static int read_entries(const struct rs_space *space, struct rs_range range,
			enum rs_page_choice choice, struct rs_ranges *pages, struct rs_error *err)
{
	uint64_t unwanted = PAGEMAP_GUARD | (choice == RS_PAGES_WRITTEN ? PAGEMAP_FILE : 0);
	uint64_t entries[BATCH];

	for (uint64_t page = range.start / RS_PAGE; page < range.end / RS_PAGE;) {
		size_t got = get_entries(space, page, entries,
					 rs_min(BATCH, range.end / RS_PAGE - page));

		if (got == 0)
			return failed(space, err);
		for (size_t i = 0; i < got; i++, page++)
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

/* Guards are younger than the ioctl, which learnt of them no sooner than the page map did. */
bool rs_pages_may_list_guards(const struct rs_space *space)
{
	struct scan_request nothing = { .size = sizeof nothing, .returned = IS_GUARD };

	return ioctl(space->pagemap, RS_PAGEMAP_SCAN, &nothing) < 0 && errno != ENOTTY;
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

enum {
	HAS_PAGES = 1,
	HAS_SHARED = 2,
	HAS_HUGE = 4
};

/* What a line of smaps shows a mapping to have. */
static unsigned shown_by(struct rs_cursor line)
{
	static const struct {
		const char *key;
		unsigned has;
	} counts[] = { { "Rss:", HAS_PAGES },
		       { "Swap:", HAS_PAGES },
		       { "Shared_Hugetlb:", HAS_PAGES },
		       { "Private_Hugetlb:", HAS_PAGES },
		       { "Shared_Clean:", HAS_SHARED },
		       { "Shared_Dirty:", HAS_SHARED },
		       { "AnonHugePages:", HAS_HUGE } };
	uint64_t kib;

	for (size_t i = 0; i < RS_COUNT(counts); i++)
		if (rs_cursor_literal(&line, counts[i].key))
			return !rs_cursor_number(&line, 10, &kib) || kib > 0 ? counts[i].has : 0;
	return 0;
}

static bool is_chosen(unsigned has, enum rs_mapping_choice choice)
{
	if (choice == RS_MAPPINGS_SHARED_AND_HUGE)
		return (has & HAS_SHARED) && (has & HAS_HUGE);
	return (choice == RS_MAPPINGS_POPULATED) == ((has & HAS_PAGES) != 0);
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

int rs_pages_list_if_chosen(void *context, struct rs_cursor line, struct rs_error *err)
{
	struct rs_mapping_listing *listing = context;

	if (rs_pages_parse_heading(line, &listing->range))
		listing->has = 0;
	else if (!rs_cursor_literal(&line, "VmFlags:"))
		listing->has |= shown_by(line);
	else if (is_chosen(listing->has, listing->choice) &&
		 !rs_ranges_add(listing->listed, listing->range))
		return rs_fail_memory(err);
	return RS_OK;
}

int rs_pages_list_mappings(const struct rs_space *space, enum rs_mapping_choice choice,
			   struct rs_ranges *listed, struct rs_error *err)
{
	return rs_space_read_details(
		space, rs_pages_list_if_chosen,
		&(struct rs_mapping_listing){ .choice = choice, .listed = listed }, err);
}
