/* Programs on musl, dynamic and static: their roots, their leaks, and damage to their heaps. */
#include <string.h>

#include "base/util.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

static struct target *start_shapes(const char *argument)
{
	return target_start_command(ARGV(target_path("slot_shapes_musl"), argument));
}

static const struct answer *check_verdicts(const struct target *target)
{
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_complete(answer);
	assert_string_equal(answer->summary.allocator, "musl");
	assert_declared_leaks(answer, target);
	return answer;
}

static void gives_what_is_declared(void **state)
{
	struct target *target = target_start(*state);
	const struct answer *roots = scan(target->pid);

	assert_complete(roots);
	assert_declared_roots(roots, target);
	check_verdicts(target);
	target_finish(target);
}

static void sizes_are_those_asked_for_rounded_up(void **state)
{
	struct target *target = start_shapes(NULL);
	const struct answer *answer = check_verdicts(target);

	(void)state;
	for (const struct fact *fact = target->facts.at; fact < rs_array_end(&target->facts);
	     fact++)
		if (strcmp(fact->kind, "spare") != 0)
			assert_int_equal(find_block(answer, fact->first)->size,
					 rs_max(rs_align_up(fact->second, 8), 16));
	assert_non_null(find_block(answer, target_fact(target, "spare")->first));
	target_finish(target);
}

static void the_first_threads_tls_is_no_leak_once_it_has_ended(void **state)
{
	struct target *target = start_shapes("orphan");

	(void)state;
	check_verdicts(target);
	target_finish(target);
}

static void reports_the_damaged_address(void **state)
{
	struct target *target = start_shapes(*state);
	const struct rootscan_note *note = assert_damaged(target, "heap-corrupt");
	const struct fact *damage = target_fact(target, "damage");

	assert_in_range(note->address, damage->first, damage->first + damage->second);
}

static void names_the_source_of_each_root(void **state)
{
	struct target *target = target_start("root_sources_musl");

	(void)state;
	assert_declared_sources(target);
	target_finish(target);
}

static void a_supplied_stack_has_its_own_bounds(void **state)
{
	struct target *target = target_start(*state);
	const struct fact *top = target_fact(target, "stack");
	const struct rootscan_stack *stack =
		find_stack(scan(target->pid), top->first, ROOTSCAN_STACK_PTHREAD);

	assert_non_null(stack);
	assert_in_range(stack->end, top->second - 2048, top->second);
	target_finish(target);
}

static void passing_threads_change_no_verdict(void **state)
{
	struct target *target = target_start("thread_churn_musl");

	(void)state;
	for (int i = 0; i < 5; i++)
		check_verdicts(target);
	target_finish(target);
}

static void a_vfork_changes_no_verdict(void **state)
{
	struct target *target = target_start("vfork_parent_musl");

	(void)state;
	allow_gap("thread-not-stopped");
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	gap_in(answer, "thread-not-stopped");
	assert_declared_leaks(answer, target);
	target_finish(target);
}

static void the_loader_loses_nothing_when_malloc_is_replaced(void **state)
{
	struct target *target = target_start_command(
		ARGV("env", format("LD_PRELOAD=%s", target_path("own_malloc_musl.so")),
		     target_path("tagged_words_musl")));

	(void)state;
	allow_gap("allocator-replaced");
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_true(answer->summary.blocks > 0);
	assert_int_equal(answer->summary.leaked_blocks, 0);
	target_finish(target);
}

#define DYNAMIC(name) live_test_with(#name, gives_what_is_declared, #name "_musl")
#define BOTH(name) \
	DYNAMIC(name), live_test_with(#name " static", gives_what_is_declared, #name "_musl_static")
#define DAMAGE(kind) live_test_with("damaged " #kind, reports_the_damaged_address, #kind)

int main(void)
{
	const struct CMUnitTest tests[] = {
		BOTH(already_stopped),
		BOTH(arena_heaps),
		BOTH(arena_pointers),
		BOTH(call_chain),
		BOTH(cycles),
		BOTH(dead_stack),
		BOTH(epoll_eintr),

		BOTH(general_registers),
		BOTH(heap_stacks),
		BOTH(interior_pointers),
		BOTH(mmap_roots),
		BOTH(mmapped_chunks),
		BOTH(moving_pointer),
		BOTH(no_unwind_info),
		BOTH(red_zone),
		BOTH(root_sources),
		BOTH(shared_untouched),
		BOTH(signal_stacks),
		BOTH(slot_shapes),
		BOTH(sparse_reservation),
		BOTH(static_stripped),
		BOTH(supplied_stacks),
		BOTH(tagged_words),
		BOTH(vector_registers),
		BOTH(zombie_leader),
		DYNAMIC(tls_dlopen),
		DAMAGE(overflow),
		DAMAGE(underflow),
		DAMAGE(group),
		DAMAGE(areas),
		live_test(sizes_are_those_asked_for_rounded_up),
		live_test(the_first_threads_tls_is_no_leak_once_it_has_ended),
		live_test(the_loader_loses_nothing_when_malloc_is_replaced),
		live_test(names_the_source_of_each_root),
		live_test(passing_threads_change_no_verdict),
		live_test(a_vfork_changes_no_verdict),
		live_test_with("supplied stack", a_supplied_stack_has_its_own_bounds,
			       "supplied_stacks_musl"),
	};

	return cmocka_run_group_tests_name("musl", tests, NULL, NULL);
}
