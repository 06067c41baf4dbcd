#include "tests/support/code.h"

#include <fcntl.h>

#include "arch/arch.h"
#include "base/util.h"
#include "libthread/space.h"
#include "tests/support/test.h"

static size_t count_in(const struct rs_space *space, const struct rs_mapping *mapping)
{
	RS_AUTO_CLOSE int file = open(mapping->name, O_RDONLY | O_CLOEXEC);
	uint8_t running[RS_PAGE];
	uint8_t stored[RS_PAGE];
	size_t changed = 0;

	for (uint64_t at = 0; at < rs_range_size(mapping->range); at += RS_PAGE) {
		ssize_t size = pread(file, stored, RS_PAGE, (off_t)(mapping->offset + at));

		assert_in_range(size, 1, RS_PAGE);
		assert_int_equal(rs_space_touch(space, mapping->range.start + at, running, RS_PAGE),
				 RS_PAGE);
		if (memcmp(running, stored, (size_t)size) != 0)
			while (size-- > 0)
				changed += running[size] != stored[size];
	}
	return changed;
}

size_t count_changed_code(pid_t pid)
{
	RS_CLEANUP(rs_space_close) struct rs_space space = RS_NO_SPACE;
	struct rs_error err;
	size_t changed = 0;

	assert_int_equal(rs_space_open(&space, pid), 0);
	assert_int_equal(rs_space_read_mappings(&space, &err), RS_OK);
	for (size_t i = 0; i < space.mappings.count; i++)
		if ((space.mappings.at[i].access & RS_EXECUTE) && space.mappings.at[i].inode != 0)
			changed += count_in(&space, &space.mappings.at[i]);
	return changed;
}
