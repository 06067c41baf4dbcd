/* Threads that have ended, have not begun, or are the kernel's; and what their TCBs hold. */
#include <string.h>

#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"
#include "tests/support/test.h"

static struct target *start(void **state)
{
	const char *const *words = *state;

	return target_start_command(ARGV(target_path(words[0]), words[1]));
}

/* Of no thread: what is handed over is a root, and no leak is. */
static void assert_handed_over(const struct answer *answer, const struct target *target)
{
	assert_complete(answer);
	assert_non_null(target_fact(target, "handed"));
	for (const struct fact *fact = target->facts.at; fact < rs_array_end(&target->facts);
	     fact++) {
		if (strcmp(fact->kind, "handed") == 0)
			assert_non_null(find_root(answer, 0, fact->first));
		if (strcmp(fact->kind, "leak") == 0)
			assert_null(find_root(answer, 0, fact->first));
	}
}

static void assert_leaks(struct target *target)
{
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_complete(answer);
	assert_declared_leaks(answer, target);
	target_finish(target);
}

static void only_what_can_be_fetched_is_a_root(void **state)
{
	struct target *target = start(state);
	struct rootscan_client *client = connect_private();

	assert_ok(client, rootscan_suspend(client, target->pid, NULL));
	assert_handed_over(ask_roots(client, NULL), target);
	assert_ok(client, rootscan_resume(client, NULL));
	assert_handed_over(scan(target->pid), target);
	assert_leaks(target);
}

static void selected_threads_come_alone(void **state)
{
	struct target *target = start(state);
	const struct answer *answer = ask_roots(
		captured(target->pid, OPTIONS(capture, .threads = &target->pid, .thread_count = 1)),
		NULL);

	assert_complete(answer);
	assert_int_equal(answer->summary.stops, 1);
	assert_null(find_root(answer, 0, target_fact(target, "handed")->first));
}

static void a_kernel_worker_holds_nothing(void **state)
{
	struct target *target = target_start("kernel_worker");
	const struct answer *answer = scan(target->pid);

	(void)state;
	assert_int_equal(answer->threads.count, 2);
	for (size_t i = 0; i < answer->threads.count; i++)
		assert_false(answer->threads.at[i].flags & ROOTSCAN_THREAD_FRAMES_CUT_SHORT);
	for (size_t i = 0; i < answer->roots.count; i++)
		assert_int_equal(answer->roots.at[i].tid, target->pid);
	assert_leaks(target);
}

static void static_tls_of_a_late_module_is_its_threads(void **state)
{
	struct target *target = target_start("late_tls");
	const struct answer *answer = ask_roots(
		captured(target->pid, OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY)),
		OPTIONS(roots, .flags = ROOTSCAN_ASK_ALL_SOURCES));
	size_t checked = 0;

	(void)state;
	for (const struct fact *fact = target->facts.at; fact < rs_array_end(&target->facts);
	     fact++) {
		if (strcmp(fact->kind, "tls") != 0)
			continue;
		const struct rootscan_root *root = find_root_at(answer, fact->second);

		assert_non_null(root);
		assert_int_equal(root->source, ROOTSCAN_SOURCE_TLS);
		assert_int_equal(root->tid, fact->first);
		checked++;
	}
	assert_int_equal(checked, 2);
}

#define WITH(test, target, argument) \
	live_test_with(#test ": " target " " argument, test, ((const char *[]){ target, argument }))
#define ROOTS(target, argument) WITH(only_what_can_be_fetched_is_a_root, target, argument)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ROOTS("handed_over", "none"),
		ROOTS("handed_over", "others"),
		ROOTS("handed_over", "reusing"),
		ROOTS("handed_over_static_pie", "none"),
		ROOTS("handed_over_static_pie", "others"),
		ROOTS("handed_over_musl", "none"),
		ROOTS("handed_over_musl", "others"),
		ROOTS("handed_over_musl_static", "others"),
		ROOTS("unstarted_thread", ""),
		ROOTS("unstarted_thread_musl", ""),
		WITH(selected_threads_come_alone, "handed_over", "others"),
		live_test(a_kernel_worker_holds_nothing),
		live_test(static_tls_of_a_late_module_is_its_threads),
	};

	return cmocka_run_group_tests_name("thread_life", tests, NULL, NULL);
}
