/* Thread stacks with guard regions between them. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "libthread/pages.h"
#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/footprint.h"
#include "tests/support/forks.h"
#include "tests/support/leaks.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

#define GUARD_BIT (UINT64_C(1) << 58)

static struct target *start(const char *argument)
{
	struct target *target = target_start_command(ARGV(target_path("guard_stacks"), argument));

	await(thread_state(target->pid) == 'Z');
	return target;
}

static void every_report_is_complete(void **state)
{
	struct target *target = start(NULL);
	const struct answer *answer = scan(target->pid);
	const char *file = format("%s/core", temporary_folder());

	(void)state;
	assert_complete(answer);
	assert_declared_roots(answer, target);
	output(rootscan(format("threads %d", target->pid)));
	output(rootscan(format("record %d --only roots -o %s", target->pid, file)));
	output(rootscan(format("record %d --stream -o %s", target->pid, file)));
	answer = scan_heap(connect_private(), target->pid);
	assert_complete(answer);
	assert_declared_leaks(answer, target);
	target_finish(target);
}

static void a_fork_borrows_a_thread(void **state)
{
	struct target *target = start(NULL);
	const struct answer *answer = scan_heap_by_fork(connect_private(), target->pid);

	(void)state;
	assert_string_equal(answer->summary.snapshot, "fork");
	assert_complete(answer);
	assert_declared_leaks(answer, target);
	assert_int_equal(count_children(target->pid), 0);
	target_finish(target);
}

static void a_fork_keeps_clear_of_the_guard(void **state)
{
	struct target *target = start("full");
	const struct rootscan_note *note =
		find_note(scan_heap_by_fork(connect_private(), target->pid), "snapshot-fallback");

	(void)state;
	assert_non_null(note);
	assert_contains(note->message, "room on its stack");
	target_finish(target);
}

/* Linux 6.13 and 6.14 show a guard as a page in swap. So does a page map of our making. */
static void a_guard_is_known_without_its_bit(void **state)
{
	struct target *target = start(NULL);
	uint64_t guard = target_fact(target, "guard")->first;
	struct rs_space *space = space_of(thread_ids(target->pid)[1]);
	off_t place = (off_t)(guard / RS_PAGE * sizeof(uint64_t));
	uint8_t bytes[2 * RS_PAGE];
	uint64_t entries[2];

	(void)state;
	assert_int_equal(pread(space->pagemap, entries, sizeof entries, place), sizeof entries);
	entries[0] &= ~GUARD_BIT;
	close(space->pagemap);
	space->pagemap = memfd_create("pagemap", MFD_CLOEXEC);
	assert_int_equal(pwrite(space->pagemap, entries, sizeof entries, place), sizeof entries);

	assert_true(rs_pages_hold_guard(space, (struct rs_range){ guard, guard + sizeof bytes }));
	assert_false(rs_pages_hold_guard(
		space, (struct rs_range){ guard + RS_PAGE, guard + sizeof bytes }));
	assert_int_equal(rs_space_read(space, guard, memset(bytes, 1, sizeof bytes), sizeof bytes),
			 sizeof bytes);
	assert_memory_equal(bytes, allocate(sizeof bytes), sizeof bytes);
	target_finish(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(every_report_is_complete),
		live_test(a_fork_borrows_a_thread),
		live_test(a_fork_keeps_clear_of_the_guard),
		live_test(a_guard_is_known_without_its_bit),
	};

	return cmocka_run_group_tests_name("guard", tests, NULL, NULL);
}
