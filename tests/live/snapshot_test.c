/* Which pages an image of all memory gets, and when it is refused. */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "libthread/pages.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/groups.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

/* A stop wakes a sleeping thread, so it changes this line. */
static const char *switches(pid_t pid)
{
	await_all_threads(pid, 'S');
	return strstr(read_file(format("/proc/%d/status", pid)), "voluntary_ctxt_switches");
}

static void assert_refused_unstopped(struct rootscan_client *client, uint64_t max_pause_us,
				     const char *way_out)
{
	struct target *target = target_start("large_heap");
	const char *before = switches(target->pid);

	assert_status(client,
		      rootscan_capture(client, target->pid,
				       OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY,
					       .max_pause_us = max_pause_us)),
		      ROOTSCAN_ELIMIT);
	assert_contains(rootscan_error(client), "MiB");
	assert_contains(rootscan_error(client), way_out);
	assert_string_equal(switches(target->pid), before);
	target_finish(target);
}

static void too_long_a_pause_is_refused_before_any_stop(void **state)
{
	(void)state;
	assert_refused_unstopped(connect_private(), 500, "--max-pause");
}

static void too_large_an_image_is_refused_before_any_stop(void **state)
{
	const char *limit = group_start("memory", "memory.max", "memory.limit_in_bytes");
	struct daemon daemon = daemon_start(NULL);

	(void)state;
	write_file(limit, "96M");
	group_add(limit, daemon.process->pid);
	assert_refused_unstopped(
		connect_with((struct rootscan_connect_opts){ .socket_path = daemon.socket_path }),
		0, "control group");
}

static void print_pages(const struct rs_space *space)
{
	struct rs_maps_text text = { 0 };
	struct rs_mappings mappings = { 0 };
	struct rs_ranges pages = { 0 };
	struct rs_error err;
	int status = rs_space_read_mappings(space, &text, &mappings, &err);

	for (size_t i = 0; status == RS_OK && i < mappings.count; i++)
		if (!rs_mapping_is_device(&mappings.at[i]))
			status = rs_pages_existing(space, mappings.at[i].range,
						   rs_mapping_is_anonymous(&mappings.at[i])
							   ? RS_PAGES_ALL
							   : RS_PAGES_WRITTEN,
						   &pages, &err);
	for (size_t i = 0; i < pages.count; i++)
		dprintf(1, "%lx-%lx\n", pages.at[i].start, pages.at[i].end);
	_exit(status != RS_OK);
}

/* In a child, whose filter makes the kernel look as if it were older than 6.7. */
static const char *pages_of(const struct rs_space *space, bool old_kernel)
{
	struct process *child = process_fork();

	if (child->pid == 0) {
		scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

		seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOTTY), SCMP_SYS(ioctl), 0);
		if (old_kernel && (seccomp_load(filter) < 0 || rs_pages_can_skip(space)))
			_exit(2);
		print_pages(space);
	}
	const char *pages = read_to_end(child->output);

	assert_int_equal(process_finish(child), 0);
	return pages;
}

static void close_space(void *space)
{
	rs_space_close(space);
}

static void older_kernels_give_the_same_pages(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("odd_pages"), *state));
	struct rs_space *space = allocate(sizeof *space);

	*space = RS_NO_SPACE;
	assert_int_equal(rs_space_open(defer(close_space, space), target->pid), 0);
	if (!rs_pages_can_skip(space))
		skip();
	const char *pages = pages_of(space, false);

	assert_contains(pages, "-");
	assert_string_equal(pages_of(space, true), pages);
	target_finish(target);
}

#define SAME_PAGES(mode) \
	live_test_with("older kernels, " mode, older_kernels_give_the_same_pages, mode)

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(too_long_a_pause_is_refused_before_any_stop),
		live_test(too_large_an_image_is_refused_before_any_stop),
		SAME_PAGES("protected"),
		SAME_PAGES("guard"),
		SAME_PAGES("truncated"),
	};

	return cmocka_run_group_tests_name("snapshot", tests, NULL, NULL);
}
