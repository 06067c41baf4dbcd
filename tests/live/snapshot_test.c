/* Which pages an image of all memory gets, and when it is refused. */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "libthread/memory_plan.h"
#include "libthread/pages.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/footprint.h"
#include "tests/support/forks.h"
#include "tests/support/groups.h"
#include "tests/support/leaks.h"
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

/* An old kernel cannot tell the zero page from one that was written. */
static bool is_blank(const struct rs_space *space, uint64_t page)
{
	static const uint8_t zeroes[RS_PAGE];
	uint8_t bytes[RS_PAGE];

	return rs_space_read(space, page, bytes, RS_PAGE) == RS_PAGE &&
	       memcmp(bytes, zeroes, RS_PAGE) == 0;
}

static void print_pages(const struct rs_space *space)
{
	struct rs_ranges pages = { 0 };
	struct rs_error err;
	int status = RS_OK;

	for (const struct rs_mapping *mapping = space->mappings.at;
	     status == RS_OK && mapping < rs_array_end(&space->mappings); mapping++)
		if (!rs_mapping_is_device(mapping))
			status = rs_pages_existing(
				space, mapping->range,
				rs_mapping_is_anonymous(mapping) ? RS_PAGES_ALL : RS_PAGES_WRITTEN,
				&pages, &err);
	for (size_t i = 0; i < pages.count; i++)
		for (uint64_t page = pages.at[i].start; page < pages.at[i].end; page += RS_PAGE)
			if (!is_blank(space, page))
				dprintf(1, "%lx-%lx\n", page, page + RS_PAGE);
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

static void older_kernels_give_the_same_pages(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("odd_pages"), *state));
	const struct rs_space *space = space_of(target->pid);

	if (!rs_pages_can_skip(space))
		skip();
	const char *pages = pages_of(space, false);

	assert_contains(pages, "-");
	assert_string_equal(pages_of(space, true), pages);
	target_finish(target);
}

static void secret_memory_is_a_gap(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("odd_pages"), "secret"));

	(void)state;
	allow_gap("secret-memory");
	gap_in(scan_heap(connect_private(), target->pid), "secret-memory");
	gap_in(scan_heap_by_fork(connect_private(), target->pid), "secret-memory");
	assert_complete(scan(target->pid));
	target_finish(target);
}

static void a_writable_device_is_a_gap(void **state)
{
	char text[] = "1000-2000 r--s 0 00:05 9 /dev/dri/card0\n"
		      "2000-3000 rw-s 0 00:0f 9 anon_inode:[perf_event]\n"
		      "3000-4000 rw-s 0 00:05 9 /dev/dri/card0\n";
	struct rs_mappings mappings = { 0 };
	struct rs_memory outline = { 0 };
	struct rs_notes notes = { 0 };
	struct rs_error err;

	(void)state;
	assert_int_equal(rs_mappings_parse(&mappings, text, strlen(text), &err), RS_OK);
	defer(free, mappings.at);
	assert_int_equal(
		rs_outline_all(space_of(getpid()), &mappings, false, NULL, &outline, &notes, &err),
		RS_OK);
	assert_int_equal(outline.count, 0);
	assert_true(notes.incomplete);
	assert_int_equal(notes.count, 1);
	assert_int_equal(notes.at[0].address, 0x3000);
}

static void a_request_in_flight_keeps_its_block(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("odd_pages"), "queue"));
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	(void)state;
	assert_complete(answer);
	if (find_note(answer, "queue-not-read"))
		skip();
	assert_declared_leaks(answer, target);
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
		live_test(secret_memory_is_a_gap),
		live_test(a_writable_device_is_a_gap),
		live_test(a_request_in_flight_keeps_its_block),
	};

	return cmocka_run_group_tests_name("snapshot", tests, NULL, NULL);
}
