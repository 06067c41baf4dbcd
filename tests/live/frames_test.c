/* Frames, and the frame that each root belongs to. */
#include <string.h>
#include <sys/syscall.h>

#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

static void frames_reach_the_entry_point(void **state)
{
	struct target *target = target_start("call_chain");
	const struct answer *answer = scan(target->pid);
	const char *chain = call_chain(answer, (uint64_t)target->pid);

	(void)state;
	assert_contains(chain, "shop::Cart::add(int) saver keeper outer main ");
	assert_string_equal(answer->frames.at[answer->frames.count - 1].function, "_start");
	assert_int_equal(answer->threads.at[0].flags, ROOTSCAN_THREAD_MAIN);
	assert_int_equal(answer->frames.at[0].pc, answer->threads.at[0].pc);
	for (size_t i = 0; i < answer->frames.count; i++)
		assert_int_equal(answer->frames.at[i].index, i);
}

static void module_offsets_suit_addr2line(void **state)
{
	const char *addr2line = require_program("addr2line");
	struct target *target = target_start("call_chain");
	const struct rootscan_frame *frame =
		find_frame(scan(target->pid), (uint64_t)target->pid, "keeper");

	(void)state;
	assert_non_null(frame);
	assert_string_equal(frame->module, target_path("call_chain"));
	assert_contains(
		output_of(ARGV(addr2line, "-fe", frame->module,
			       format("%#lx", frame->module_offset - frame->function_offset))),
		"keeper\n");
}

static void nothing_is_unwound_unless_asked(void **state)
{
	struct target *target = target_start("call_chain");
	const struct answer *answer = ask_roots(captured(target->pid, NULL), NULL);

	(void)state;
	assert_int_equal(answer->frames.count, 0);
	assert_declared_roots(answer, target);
	for (size_t i = 0; i < answer->roots.count; i++)
		assert_int_equal(answer->roots.at[i].frame, -1);
}

static void unwinding_needs_the_target_no_more(void **state)
{
	struct target *target = target_start("call_chain");
	struct rootscan_client *client = captured(target->pid, NULL);

	(void)state;
	target_finish(target);
	const struct answer *answer =
		ask_threads(client, OPTIONS(threads, .flags = ROOTSCAN_ASK_FRAMES));

	assert_contains(call_chain(answer, (uint64_t)target->pid), "saver keeper outer main ");
	assert_int_equal(answer->summary.stops, 1);
}

static void assert_owner(const struct answer *answer, const struct rootscan_root *root,
			 const char *function, const char *register_name)
{
	assert_non_null(root);
	assert_string_equal(root->function, function);
	assert_int_equal(root->frame, find_frame(answer, (uint64_t)root->tid, function)->index);
	assert_string_equal(root->register_name, register_name);
}

static void locals_name_their_frames(void **state)
{
	struct target *target = target_start("call_chain");
	const struct answer *answer = scan(target->pid);

	(void)state;
	assert_owner(answer, find_root_at(answer, target_fact(target, "outer")->first), "outer",
		     "");
	assert_owner(answer, find_root_at(answer, target_fact(target, "inner")->first),
		     "shop::Cart::add(int)", "");
}

static void a_saved_register_names_its_owner_and_its_slot(void **state)
{
	struct target *target = target_start("call_chain");
	uint64_t tid = (uint64_t)target->pid;
	const struct answer *answer = scan(target->pid);
	const struct rootscan_root *root =
		find_root(answer, tid, target_fact(target, "kept")->first);

	(void)state;
	assert_owner(answer, root, "keeper", "rbx");
	assert_in_range(root->slot, find_frame(answer, tid, "saver")->sp,
			find_frame(answer, tid, "keeper")->sp - 1);
}

static void an_unsaved_register_has_no_slot(void **state)
{
	struct target *target = target_start("call_chain");
	const struct rootscan_root *root = find_root(scan(target->pid), (uint64_t)target->pid,
						     target_fact(target, "unsaved")->first);

	(void)state;
	assert_non_null(root);
	assert_int_equal(root->source, ROOTSCAN_SOURCE_REGISTER);
	assert_string_equal(root->register_name, "r15");
	assert_int_equal(root->slot, 0);
}

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void walks_cross_signal_frames(void **state)
{
	struct target *target = target_start("signal_stacks");
	const struct answer *answer = scan(target->pid);

	(void)state;
	for (size_t i = 0; i < answer->threads.count; i++) {
		assert_contains(call_chain(answer, (uint64_t)answer->threads.at[i].tid),
				"raise interrupted ");
		assert_false(answer->threads.at[i].flags & ROOTSCAN_THREAD_FRAMES_CUT_SHORT);
	}
	assert_int_equal(
		occurrences(call_chain(answer, target_fact(target, "nested")->first), "handler "),
		3);
	assert_int_equal(
		occurrences(call_chain(answer, target_fact(target, "chained")->first), "handler "),
		2);
}

static void roots_name_their_frames_on_either_side_of_a_signal(void **state)
{
	struct target *target = target_start("signal_stacks");
	const struct answer *answer = scan(target->pid);

	(void)state;
	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];

		if (strcmp(fact->kind, "root") != 0)
			continue;
		const struct rootscan_root *root = find_root(answer, fact->first, fact->second);

		assert_non_null(root);
		assert_contains(" handler interrupted inside ", format(" %s ", root->function));
	}
}

static void a_frame_pointer_bridges_code_without_unwind_tables(void **state)
{
	struct target *target = target_start("no_unwind_info");
	uint64_t tid = target_fact(target, "framed")->first;
	const struct answer *answer = scan(target->pid);

	(void)state;
	assert_contains(call_chain(answer, tid), "above with_frame_pointer below framed ");
	assert_int_equal(thread_in(answer, tid)->flags, 0);
}

static void a_failed_walk_is_marked_and_loses_no_root(void **state)
{
	struct target *target = target_start("no_unwind_info");
	const struct fact *lost = target_fact(target, "lost");

	(void)state;
	await_all_threads(target->pid, 'S');
	struct rootscan_client *client = connect_private();
	const struct answer *answer = scan_with(client, target->pid);
	const struct rootscan_root *beyond = find_root_at(answer, lost->second);

	assert_string_equal(call_chain(answer, lost->first), "above without_frame_pointer ");
	assert_int_equal(thread_in(answer, lost->first)->flags, ROOTSCAN_THREAD_FRAMES_CUT_SHORT);
	assert_non_null(beyond);
	assert_int_equal(beyond->frame, -1);
	assert_int_equal(answer->roots.count, ask_roots(client, NULL)->roots.count);
}

static void frames_with_cleanup_code_are_crossed(void **state)
{
	struct target *target = target_start("cleanup_frames");

	(void)state;
	await_all_threads(target->pid, 'S');
	const struct answer *answer = scan(target->pid);

	assert_contains(call_chain(answer, (uint64_t)target->pid), "uflow with_cleanup main ");
	assert_int_equal(answer->threads.at[0].flags, ROOTSCAN_THREAD_MAIN);
}

static void a_static_stripped_program_is_walked_to_its_end(void **state)
{
	const struct answer *answer = scan(target_start("static_stripped")->pid);

	(void)state;
	assert_true(answer->frames.count >= 3 * answer->threads.count);
	for (size_t i = 0; i < answer->threads.count; i++)
		assert_false(answer->threads.at[i].flags & ROOTSCAN_THREAD_FRAMES_CUT_SHORT);
}

/* Asserts that their walks reached the end, and gives their number. */
static size_t check_threads_in_clone(const struct answer *answer)
{
	size_t count = 0;

	for (size_t i = 0; i < answer->threads.count; i++) {
		const struct rootscan_thread *thread = &answer->threads.at[i];
		const struct rootscan_register *call = rootscan_thread_register(thread, "orig_rax");

		if (call && (call->value[0] == SYS_clone || call->value[0] == SYS_clone3)) {
			assert_false(thread->flags & ROOTSCAN_THREAD_FRAMES_CUT_SHORT);
			count++;
		}
	}
	return count;
}

static void threads_on_both_sides_of_clone_are_walked(void **state)
{
	struct target *target = target_start("thread_churn");
	struct rootscan_client *client = connect_private();
	size_t caught = 0;

	(void)state;
	await((caught += check_threads_in_clone(scan_with(client, target->pid))) >= 20);
	target_finish(target);
}

static const struct answer *unwound(pid_t pid, uint64_t capture_flags)
{
	await_all_threads(pid, 'S');
	return ask_roots(captured(pid, OPTIONS(capture, .flags = capture_flags)),
			 OPTIONS(roots, .flags = ROOTSCAN_ASK_FRAMES));
}

static void lazy_equals_eager(void **state)
{
	struct target *target = target_start(*state);
	const struct answer *lazy = unwound(target->pid, 0);
	const struct answer *eager = unwound(target->pid, ROOTSCAN_CAPTURE_EAGER_UNWIND);

	assert_true(lazy->frames.count > lazy->threads.count);
	assert_int_equal(lazy->frames.count, eager->frames.count);
	for (size_t i = 0; i < lazy->frames.count; i++) {
		assert_int_equal(lazy->frames.at[i].pc, eager->frames.at[i].pc);
		assert_int_equal(lazy->frames.at[i].sp, eager->frames.at[i].sp);
	}
	assert_int_equal(lazy->roots.count, eager->roots.count);
	for (size_t i = 0; i < lazy->roots.count; i++) {
		assert_int_equal(lazy->roots.at[i].frame, eager->roots.at[i].frame);
		assert_string_equal(lazy->roots.at[i].register_name,
				    eager->roots.at[i].register_name);
	}
	target_finish(target);
}

static void a_shared_daemon_refuses_eager_unwinding(void **state)
{
	struct target *target = target_start("call_chain");
	struct rootscan_client *client = connect_with(
		(struct rootscan_connect_opts){ .socket_path = daemon_start(NULL).socket_path });

	(void)state;
	assert_status(client,
		      rootscan_capture(client, target->pid,
				       OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_EAGER_UNWIND)),
		      ROOTSCAN_EDENIED);
	assert_contains(rootscan_error(client), "private");
}

#define BOTH_WAYS(name) live_test_with("lazy_equals_eager_in_" #name, lazy_equals_eager, #name)

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(frames_reach_the_entry_point),
		live_test(module_offsets_suit_addr2line),
		live_test(nothing_is_unwound_unless_asked),
		live_test(unwinding_needs_the_target_no_more),
		live_test(locals_name_their_frames),
		live_test(a_saved_register_names_its_owner_and_its_slot),
		live_test(an_unsaved_register_has_no_slot),
		live_test(walks_cross_signal_frames),
		live_test(roots_name_their_frames_on_either_side_of_a_signal),
		live_test(a_frame_pointer_bridges_code_without_unwind_tables),
		live_test(a_failed_walk_is_marked_and_loses_no_root),
		live_test(frames_with_cleanup_code_are_crossed),
		live_test(a_static_stripped_program_is_walked_to_its_end),
		live_test(threads_on_both_sides_of_clone_are_walked),
		live_test(a_shared_daemon_refuses_eager_unwinding),
		BOTH_WAYS(call_chain),
		BOTH_WAYS(cleanup_frames),
		BOTH_WAYS(signal_stacks),
		BOTH_WAYS(fiber_stacks),
		BOTH_WAYS(no_unwind_info),
		BOTH_WAYS(waits),
	};

	return cmocka_run_group_tests_name("frames", tests, NULL, NULL);
}
