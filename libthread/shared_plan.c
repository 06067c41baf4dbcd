#include "libthread/shared_plan.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "arch/arch.h"
#include "libthread/reading.h"

/* Of the pages that a process has not touched, in all its mappings together. */
#define MOST_IN_PAUSE (4 * RS_MIB)
#define MOST_FROM_DISK (256 * RS_MIB)

#define PROBE (64 * RS_KIB)
#define STAT_BLOCK UINT64_C(512)

/* Appends what the normal set `set` has of `range`, without the normal set `left_out`. */
static bool add_part(struct rs_ranges *to, const struct rs_ranges *set, struct rs_range range,
		     const struct rs_ranges *left_out)
{
	for (size_t i = rs_array_search(set, range.start);
	     i < set->count && set->at[i].start < range.end; i++)
		if (!rs_ranges_add_outside(to, rs_range_overlap(set->at[i], range), left_out))
			return false;
	return true;
}

static bool add_all(struct rs_ranges *to, const struct rs_ranges *set, struct rs_range range)
{
	return add_part(to, set, range, &(struct rs_ranges){ 0 });
}

static bool seek_data(int fd, const struct rs_mapping *mapping, const struct rs_ranges *touched,
		      struct rs_ranges *found)
{
	uint64_t end = mapping->offset + rs_range_size(mapping->range);
	uint64_t base = mapping->range.start - mapping->offset;

	for (uint64_t at = mapping->offset; at < end;) {
		off_t data = lseek(fd, (off_t)at, SEEK_DATA);
		off_t hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);

		if (hole < 0 || (uint64_t)data >= end)
			return hole >= 0 || errno == ENXIO;
		at = rs_min(end, rs_align_up((uint64_t)hole, RS_PAGE));
		if (!rs_ranges_add_outside(
			    found,
			    (struct rs_range){ base + rs_align_down((uint64_t)data, RS_PAGE),
					       base + at },
			    touched))
			return false;
	}
	return true;
}

/* 1 if there is any byte but zero, 0 if not, and -1 if that cannot be read. */
static int holds_data(int fd, uint64_t offset, uint64_t size)
{
	uint8_t bytes[PROBE];

	for (uint64_t at = offset; at < offset + size; at += sizeof bytes) {
		ssize_t got = pread(fd, bytes, sizeof bytes, (off_t)at);
		bool zero;

		if (got <= 0)
			return (int)got;
		if (rs_alike_pages(bytes, (size_t)got, &zero) < (size_t)got || !zero)
			return 1;
	}
	return 0;
}

/* hugetlbfs calls a whole file data. But it counts its pages, and reading one that does not exist
 * through the file gives zeroes and allocates nothing. */
static bool probe_huge_pages(int fd, const struct rs_mapping *mapping,
			     const struct rs_ranges *touched, struct rs_ranges *found)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return false;
	uint64_t size = (uint64_t)status.st_blksize;
	uint64_t known = rs_ranges_size(touched);

	for (uint64_t at = mapping->range.start;
	     at < mapping->range.end && known < (uint64_t)status.st_blocks * STAT_BLOCK;
	     at += size) {
		int data = rs_ranges_hold(touched, at)
				   ? 0
				   : holds_data(fd, mapping->offset + (at - mapping->range.start),
						size);

		if (data < 0 || (data && !rs_ranges_add(found, (struct rs_range){ at, at + size })))
			return false;
		known += data ? size : 0;
	}
	return true;
}

static void note_skipped(struct rs_notes *notes, const struct rs_mapping *mapping, uint64_t bytes,
			 const char *why)
{
	if (rs_mapping_is_memory_file(mapping))
		rs_notes_gap(notes, "shared-memory-skipped", 0, mapping->range.start,
			     "%" PRIu64 " bytes of shared memory at 0x%" PRIx64
			     " that the process has not touched were not read; %s",
			     bytes, mapping->range.start, why);
	else
		rs_notes_gap(notes, "file-partly-read", 0, mapping->range.start,
			     "%" PRIu64 " bytes of the shared file %.130s that the process has not "
			     "touched were not read; %s",
			     bytes, mapping->name, why);
}

static bool is_for_early(const struct rs_shared_plan *plan, uint64_t cost)
{
	return plan->early && !plan->early->copied && plan->in_pause + cost > MOST_IN_PAUSE;
}

/* Lists the pages with data that the process has not touched, or gives the reason why not. `*cost`
 * is how much it takes to find and copy them. */
static const char *find_untouched(struct rs_shared_plan *plan, const struct rs_mapping *mapping,
				  const struct rs_ranges *touched, struct rs_ranges *found,
				  uint64_t *cost)
{
	int fd = rs_last_file_get(&plan->file, plan->space, mapping);
	struct statfs system;

	if (fd < 0)
		return rs_reading_may_touch(plan->space, mapping) &&
				       rs_ranges_add_outside(found, mapping->range, touched)
			       ? NULL
			       : "that would make it grow, so run rootscan as root or through the "
				 "system's daemon";
	if (fstatfs(fd, &system) < 0 ||
	    !(system.f_type == HUGETLBFS_MAGIC ? probe_huge_pages : seek_data)(fd, mapping, touched,
									       found))
		return "the file does not tell which pages hold data";
	*cost = system.f_type == HUGETLBFS_MAGIC ? rs_range_size(mapping->range)
						 : rs_ranges_size(found);
	if (system.f_type == HUGETLBFS_MAGIC || system.f_type == TMPFS_MAGIC)
		return NULL;
	if (plan->from_disk + (plan->early ? plan->early->from_disk : 0) + *cost > MOST_FROM_DISK)
		return "that much would have to come from the disk, and a scan takes at most 256 "
		       "MiB";
	*(is_for_early(plan, *cost) ? &plan->early->from_disk : &plan->from_disk) += *cost;
	return NULL;
}

static bool was_copied(const struct rs_early *early, const struct rs_mapping *mapping)
{
	const struct rs_mapping *then =
		early && early->copied ? rs_mappings_find(&early->mappings, mapping->range.start)
				       : NULL;

	return then && then->range.start == mapping->range.start &&
	       then->range.end == mapping->range.end && then->offset == mapping->offset &&
	       then->device == mapping->device && then->inode == mapping->inode;
}

static bool join(struct rs_ranges *pages, const struct rs_ranges *more, struct rs_range range)
{
	bool done = add_all(pages, more, range);

	rs_ranges_normalise(pages);
	return done;
}

static bool add_copied(struct rs_shared_plan *plan, const struct rs_mapping *mapping,
		       struct rs_ranges *pages)
{
	struct rs_early *early = plan->early;

	return add_part(&early->valid, &early->untouched, mapping->range, pages) &&
	       join(pages, &early->data, mapping->range);
}

static bool plan_early(struct rs_early *early, struct rs_mapping mapping,
		       const struct rs_ranges *data, const struct rs_ranges *untouched)
{
	mapping.name = NULL;
	return rs_array_push(&early->mappings, mapping) &&
	       add_all(&early->data, data, mapping.range) &&
	       add_all(&early->untouched, untouched, mapping.range);
}

int rs_shared_plan_add(struct rs_shared_plan *plan, const struct rs_mapping *mapping,
		       struct rs_ranges *pages, bool *whole, struct rs_error *err)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges untouched = { 0 };
	uint64_t unmapped = rs_range_size(mapping->range) - rs_ranges_size(pages);
	struct rs_early *early = plan->early;
	uint64_t cost = 0;

	*whole = true;
	if (unmapped == 0)
		return RS_OK;
	if (was_copied(early, mapping))
		return add_copied(plan, mapping, pages) ? RS_OK : rs_fail_memory(err);
	const char *obstacle = find_untouched(plan, mapping, pages, &untouched, &cost);

	if (obstacle) {
		note_skipped(plan->notes, mapping, unmapped, obstacle);
		*whole = false;
		return RS_OK;
	}
	if (!join(pages, &untouched, mapping->range))
		return rs_fail_memory(err);
	if (is_for_early(plan, cost))
		return plan_early(early, *mapping, pages, &untouched) ? RS_OK : rs_fail_memory(err);
	plan->in_pause += cost;
	return RS_OK;
}

void rs_shared_plan_end(struct rs_shared_plan *plan)
{
	rs_last_file_close(&plan->file);
}

int rs_early_copy(struct rs_early *early, const struct rs_space *space, struct rs_mirror *mirror,
		  struct rs_copy *main, struct rs_progress *progress, struct rs_error *err)
{
	RS_CLEANUP(rs_copy_free) struct rs_copy copy = { .jobs = main->jobs };
	RS_AUTO_FREE struct rs_memory outline = { 0 };

	for (size_t i = 0; i < early->untouched.count; i++)
		if (!rs_memory_add(&outline,
				   (struct rs_extent){ early->untouched.at[i], RS_PRESENT, NULL }))
			return rs_fail_memory(err);
	if (!rs_mirror_place(mirror, &outline, &copy.plan))
		return rs_fail_memory(err);
	if (rs_copy_run_unstopped(&copy, space, progress, err) < 0)
		return err->code;
	main->bytes += copy.bytes;
	early->copied = true;
	if (copy.unreadable.count > 0) /* something changed meanwhile, so the stop does it all */
		early->mappings.count = early->from_disk = 0;
	return RS_OK;
}

int rs_early_settle(struct rs_early *early, const struct rs_mirror *mirror, struct rs_copy *main,
		    struct rs_error *err)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges stale = { 0 };

	if (!add_part(&stale, &early->untouched, (struct rs_range){ 0, UINT64_MAX }, &early->valid))
		return rs_fail_memory(err);
	/* Its mapping may be gone, and what an image lacks must read as zeroes in the mirror. */
	for (size_t i = 0; i < stale.count; i++)
		for (uint64_t at = stale.at[i].start; at < stale.at[i].end; at = rs_tile_end(at))
			memset((void *)rs_mirror_at(mirror, at), 0,
			       rs_min(stale.at[i].end, rs_tile_end(at)) - at);
	main->done = early->valid;
	early->valid = (struct rs_ranges){ 0 };
	return RS_OK;
}

void rs_early_free(struct rs_early *early)
{
	rs_array_free(&early->mappings);
	rs_ranges_free(&early->data);
	rs_ranges_free(&early->untouched);
	rs_ranges_free(&early->valid);
}
