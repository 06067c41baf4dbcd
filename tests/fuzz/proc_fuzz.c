/* The input is the text of every file in /proc and /sys/fs/cgroup at once. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/util.h"
#include "libthread/deposits.h"
#include "libthread/headroom.h"
#include "libthread/namespaces.h"
#include "libthread/pages.h"
#include "libthread/proc.h"
#include "tests/fuzz/fuzz.h"

static int input_fd;

/* Takes the place of libc's, so that no input leads to a real file. */
int openat(int fd, const char *file, int oflag, ...)
{
	(void)fd;
	(void)file;
	(void)oflag;
	require(lseek(input_fd, 0, SEEK_SET) == 0);
	return dup(input_fd);
}

void fuzz_prepare(void)
{
	static const char *const own_files[] = { "/proc/self/maps",    "/proc/self/smaps",
						 "/proc/self/status",  "/proc/self/stat",
						 "/proc/self/syscall", "/proc/self/cgroup",
						 "/proc/meminfo" };
	static const char limited_group[] = "4096\n0::/a/b\n4:memory:/a\ninactive_file 512\n";
	static const char deposits[] =
		"tfd: 4 events: 19 data: 55d0c8a4f2a0 pos:0\nID: 1\nsignal: "
		"10/00007f12345678\nSqHead:\t2\nCqTail:\t1\n 0: user_data:94355, res:0\n";
	char text[2048];

	input_fd = memfd_create("input", MFD_CLOEXEC);
	require(input_fd >= 0);
	fuzz_add_seed(limited_group, sizeof limited_group - 1);
	fuzz_add_seed(deposits, sizeof deposits - 1);
	for (size_t i = 0; i < RS_COUNT(own_files); i++) {
		RS_AUTO_CLOSE int fd = open(own_files[i], O_RDONLY | O_CLOEXEC);
		ssize_t length = rs_proc_read_all(fd, text, sizeof text);
		const char *last = length > 0 ? memrchr(text, '\n', (size_t)length) : NULL;

		if (last)
			fuzz_add_seed(text, (size_t)(last + 1 - text));
	}
}

static void parse_maps(const uint8_t *data, size_t size)
{
	RS_AUTO_FREE char *text = fuzz_string(data, size);
	struct rs_mappings mappings = { 0 };
	struct rs_error err;
	int status = rs_mappings_parse(&mappings, text, size, &err);

	for (size_t i = 0; status == RS_OK && i < mappings.count; i++) {
		const struct rs_mapping *mapping = &mappings.at[i];

		require(mapping->range.start < mapping->range.end);
		require(i == 0 || mapping[-1].range.end <= mapping->range.start);
		require(rs_mappings_find(&mappings, mapping->range.start) == mapping);
		rs_mappings_area(&mappings, mapping->range.start);
		rs_mapping_is_anonymous(mapping);
		rs_mapping_is_memory_file(mapping);
		rs_mapping_is_feed(mapping);
		rs_mapping_is_device(mapping);
	}
	rs_array_free(&mappings);
}

static void parse_smaps(void)
{
	struct rs_ranges empty = { 0 };
	struct rs_error err;

	require(rs_pages_list_mappings(&RS_NO_SPACE, false, &empty, &err) == RS_OK);
	for (size_t i = 0; i < empty.count; i++)
		require(empty.at[i].start < empty.at[i].end);
	rs_ranges_free(&empty);
}

static void parse_task_files(void)
{
	struct rs_proc_text text;
	struct rs_context context;
	char name[16];

	rs_proc_read(&text, AT_FDCWD, "status");
	rs_proc_number(&text, "CapEff", 16, 0);
	rs_proc_ids_are(&text, "Uid", 0);
	rs_proc_parse_syscall(&text, &context);
	rs_pid_at_depth(AT_FDCWD, 1, rs_pid_depth(&text));
	rs_proc_thread_state(AT_FDCWD, 1);
	rs_proc_thread_name(AT_FDCWD, 1, name, sizeof name);
	require(memchr(name, '\0', sizeof name));
	rs_proc_yama_scope();
}

static void parse_deposits(const uint8_t *data, size_t size)
{
	struct rs_deposits deposits = { 0 };
	struct rs_error err;

	for (enum rs_facility facility = 0; facility < RS_FACILITIES; facility++)
		require(rs_deposits_parse(&deposits, facility, 3, rs_cursor_over(data, size),
					  &err) >= 0);
	rs_array_free(&deposits);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	require(ftruncate(input_fd, 0) == 0 && pwrite(input_fd, data, size, 0) == (ssize_t)size);
	parse_maps(data, size);
	parse_deposits(data, size);
	parse_smaps();
	parse_task_files();
	rs_memory_headroom(AT_FDCWD);
}
