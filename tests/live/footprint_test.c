/* However a process is read, and by whom, its memory use stays (docs/internals/capture.md). */
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "arch/arch.h"
#include "libthread/memory_plan.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/footprint.h"
#include "tests/support/forks.h"
#include "tests/support/leaks.h"
#include "tests/support/served.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

#define SURPLUS_HUGE_PAGES "/proc/sys/vm/nr_overcommit_hugepages"

enum {
	USER = 60003,
	/* The thread that a fork borrows runs code, and uses stack, that may be new to it. */
	FORK_KIB = 160,
	PAGE_KIB = 4
};

static void assert_right(const struct answer *answer, const struct target *target)
{
	assert_complete(answer);
	assert_declared_leaks(answer, target);
}

static void read_in_a_hold(const struct target *target)
{
	const struct fact *range = target_fact(target, "range");
	struct rootscan_client *client = connect_private();

	assert_ok(client, rootscan_suspend(client, target->pid, NULL));
	assert_ok(client,
		  rootscan_read(client, range->first, allocate(range->second), range->second));
	assert_ok(client, rootscan_resume(client, NULL));
}

static void read_by_stream(const struct target *target, const char *snapshot)
{
	const char *file = format("%s/core", temporary_folder());

	output(rootscan(
		format("record %d --stream --snapshot %s -o %s", target->pid, snapshot, file)));
	assert_contains(output_with(LEAKS, rootscan(format("leaks %s --json", file))),
			"\"leaked_blocks\":1,");
}

static void read_in_every_way(struct target *target)
{
	const struct fact *range = target_fact(target, "range");
	const struct rootscan_range wanted = { range->first, range->first + range->second };

	await_all_threads(target->pid, 'S');
	struct footprint before = footprint_of(target->pid);

	assert_right(scan_heap(connect_private(), target->pid), target);
	assert_complete(scan(target->pid));
	assert_complete(ask_threads(
		captured(target->pid, OPTIONS(capture, .ranges = &wanted, .range_count = 1)),
		NULL));
	read_in_a_hold(target);
	read_by_stream(target, "copy");
	assert_no_growth(target->pid, before, 0);

	const struct answer *forked = scan_heap_by_fork(connect_private(), target->pid);

	assert_string_equal(forked->summary.snapshot, "fork");
	assert_right(forked, target);
	read_by_stream(target, "fork");
	assert_no_growth(target->pid, before, FORK_KIB);
	target_finish(target);
}

static void pages_stay_shared_with_a_child(void **state)
{
	(void)state;
	read_in_every_way(target_start("prefork_worker"));
}

static void restore_huge_pages(void *setting)
{
	write_file(SURPLUS_HUGE_PAGES, setting);
}

/* Surplus pages are taken from the machine only while they are in use. */
static void allow_huge_pages(void)
{
	if (access(SURPLUS_HUGE_PAGES, W_OK) < 0)
		return;
	char *before = defer(restore_huge_pages, read_file(SURPLUS_HUGE_PAGES));

	write_file(SURPLUS_HUGE_PAGES, format("%lu", strtoul(before, NULL, 10) + 8));
}

static struct target *start_sharing(const char *kind, const char *user)
{
	const char *folder = temporary_folder();
	struct statfs system;

	assert_int_equal(statfs(folder, &system), 0);
	if (strstr(kind, "vast") && system.f_type == TMPFS_MAGIC)
		skip();
	if (strstr(kind, "huge"))
		allow_huge_pages();
	assert_int_equal(chmod(folder, 0777), 0);
	struct target *target = target_start_command(
		ARGV("env", "-C", folder, target_path("shared_kinds"), kind, user));

	await_all_threads(target->pid, 'S');
	return target;
}

static void shared_memory_is_read_through_its_file(void **state)
{
	require_root();
	read_in_every_way(start_sharing(*state, NULL));
}

/* Without the capabilities that open any mapping's file. An old setpriv knows
 * CAP_CHECKPOINT_RESTORE only by its number. */
static struct outcome check_without_privilege(const struct target *target, uint64_t spare_kib)
{
	struct footprint before = footprint_of(target->pid);
	struct outcome outcome =
		shell(format("%s %s leaks %d --private --json",
			     geteuid() == 0 ? "setpriv --bounding-set=-cap_40,-sys_admin" : "",
			     build_path("rootscan"), target->pid));

	assert_no_growth(target->pid, before, spare_kib);
	return outcome;
}

static void a_user_finds_the_file(void **state)
{
	struct target *target = start_sharing(*state, NULL);
	uint64_t spare_kib = strcmp(*state, "tiny") == 0 ? PAGE_KIB : 0;

	assert_contains(output_with(LEAKS, check_without_privilege(target, spare_kib)),
			"\"leaked_blocks\":1,");
	target_finish(target);
}

static void a_user_is_told_what_is_out_of_reach(void **state)
{
	struct target *target = start_sharing(*state, NULL);

	assert_contains(output_with(INCOMPLETE, check_without_privilege(target, 0)),
			"shared-memory-skipped");
	target_finish(target);
}

static void become_root(void *unused)
{
	(void)unused;
	assert_true(seteuid(0) == 0 && setegid(0) == 0);
}

static void the_daemon_reads_it_for_a_user(void **state)
{
	require_root();
	struct served served = served_start(format("yama_exempt_group = %d\n", USER));
	struct target *target = start_sharing(*state, format("%d", USER));
	struct footprint before = footprint_of(target->pid);

	/* The daemon knows a client by the ids with which it connected. */
	defer(become_root, &served);
	assert_true(setegid(USER) == 0 && seteuid(USER) == 0);
	struct rootscan_client *client = served_connect(&served);

	become_root(NULL);
	assert_right(scan_heap(client, target->pid), target);
	assert_contains(served_log(&served), format("audit uid=%d ", USER));
	assert_no_growth(target->pid, before, 0);
	target_finish(target);
}

static void a_vast_file_is_a_gap(void **state)
{
	struct target *target = start_sharing("vast file", NULL);

	(void)state;
	allow_gap("file-partly-read");
	gap_in(scan_heap(connect_private(), target->pid), "file-partly-read");
	target_finish(target);
}

/* The steps of a capture, between which a test can let the target act. */
struct steps {
	struct rs_space *space;
	struct rs_early early;
	struct rs_memory outline;
	struct rs_mirror mirror;
	struct rs_copy copy;
	struct rs_notes notes;
	struct rs_error err;
};

static void free_steps(void *object)
{
	struct steps *steps = object;

	rs_early_free(&steps->early);
	rs_array_free(&steps->outline);
	rs_mirror_free(&steps->mirror);
	rs_copy_free(&steps->copy);
}

static void outline(struct steps *steps)
{
	assert_int_equal(rs_space_read_mappings(steps->space, &steps->err), RS_OK);
	assert_int_equal(rs_outline_all(steps->space, &steps->space->mappings, false, &steps->early,
					&steps->outline, &steps->notes, &steps->err),
			 RS_OK);
}

/* Gives the steps once the copy is made; `*paused` is how many bytes needed the stop. */
static struct steps *capture_around(const struct target *target, char order, uint64_t *paused)
{
	struct steps *steps = allocate(sizeof *steps);

	steps->space = space_of(target->pid);
	outline(defer(free_steps, steps));
	assert_int_equal(rs_early_copy(&steps->early, steps->space, &steps->mirror, &steps->copy,
				       NULL, &steps->err),
			 RS_OK);
	uint64_t early = steps->copy.bytes;

	assert_string_equal(prompt(target, order), "done");
	outline(steps);
	assert_true(rs_mirror_place(&steps->mirror, &steps->outline, &steps->copy.plan));
	assert_int_equal(rs_early_settle(&steps->early, &steps->mirror, &steps->copy, &steps->err),
			 RS_OK);
	assert_int_equal(rs_copy_run_unstopped(&steps->copy, steps->space, NULL, &steps->err),
			 RS_OK);
	*paused = steps->copy.bytes - early;
	return steps;
}

static void only_touched_pages_need_the_pause(void **state)
{
	struct target *target = start_sharing("memfd", NULL);
	const struct fact *moving = target_fact(target, "moving");
	uint64_t untouched = moving->second - RS_MIB;
	uint64_t paused;
	const struct steps *steps = capture_around(target, 'm', &paused);

	(void)state;
	assert_in_range(paused, RS_PAGE, RS_MIB);
	assert_int_equal(rs_mirror_word(&steps->mirror, untouched), 0x0101010101010101);
	assert_int_equal(rs_mirror_word(&steps->mirror, moving->second), moving->first);
	/* What is unmapped in between leaves nothing behind. */
	steps = capture_around(target, 'u', &paused);
	assert_int_equal(rs_mirror_word(&steps->mirror, untouched), 0);
	target_finish(target);
}

#define KIND(test, kind) live_test_with(#test ": " kind, test, kind)

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(pages_stay_shared_with_a_child),
		KIND(shared_memory_is_read_through_its_file, "anonymous"),
		KIND(shared_memory_is_read_through_its_file, "sysv"),
		KIND(shared_memory_is_read_through_its_file, "file"),
		KIND(shared_memory_is_read_through_its_file, "huge anonymous"),
		KIND(shared_memory_is_read_through_its_file, "huge memfd"),
		KIND(shared_memory_is_read_through_its_file, "huge sysv"),
		KIND(a_user_finds_the_file, "memfd"),
		KIND(a_user_finds_the_file, "huge memfd"),
		KIND(a_user_finds_the_file, "file"),
		KIND(a_user_finds_the_file, "tiny"),
		KIND(a_user_is_told_what_is_out_of_reach, "anonymous"),
		KIND(a_user_is_told_what_is_out_of_reach, "huge sysv"),
		KIND(the_daemon_reads_it_for_a_user, "anonymous"),
		KIND(the_daemon_reads_it_for_a_user, "sysv"),
		live_test(a_vast_file_is_a_gap),
		live_test(only_touched_pages_need_the_pause),
	};

	return cmocka_run_group_tests_name("footprint", tests, NULL, NULL);
}
