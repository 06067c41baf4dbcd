#include "tests/support/footprint.h"

#include <fcntl.h>

#include "libthread/proc.h"
#include "tests/support/test.h"

struct footprint footprint_of(pid_t pid)
{
	struct rs_proc_text text;

	assert_int_equal(rs_proc_read(&text, AT_FDCWD, "/proc/%d/smaps_rollup", pid), 0);
	return (struct footprint){ rs_proc_number(&text, "Rss", 10, 0) +
					   rs_proc_number(&text, "Shared_Hugetlb", 10, 0) +
					   rs_proc_number(&text, "Private_Hugetlb", 10, 0),
				   rs_proc_number(&text, "Private_Dirty", 10, 0) };
}

void assert_no_growth(pid_t pid, struct footprint before, uint64_t spare_kib)
{
	struct footprint now = footprint_of(pid);

	assert_in_range(now.resident_kib, 1,
			before.resident_kib + before.resident_kib / 100 + spare_kib);
	assert_in_range(now.private_kib, 0,
			before.private_kib + before.private_kib / 100 + spare_kib);
}

static void close_space(void *space)
{
	rs_space_close(space);
}

struct rs_space *space_of(pid_t tid)
{
	struct rs_space *space = defer(close_space, allocate(sizeof *space));
	struct rs_error err;

	assert_int_equal(rs_space_open(space, tid), 0);
	assert_int_equal(rs_space_read_mappings(space, &err), RS_OK);
	return space;
}
