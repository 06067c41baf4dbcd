/* Every target gives the roots that it declares, and is unharmed by the scan. */
#include "tests/support/answer.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

static void scan_case(void **state)
{
	struct target *target = target_start(*state);
	const struct answer *answer = scan(target->pid);

	assert_complete(answer);
	assert_declared_roots(answer, target);
	assert_true(answer->roots.count > 0);
	assert_int_equal(answer->summary.roots, answer->roots.count);
	assert_int_equal(answer->summary.threads, answer->threads.count);
	assert_untraced(target->pid);
	target_finish(target);
}

#define CASE(name) live_test_with(#name, scan_case, #name)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(already_stopped),
		CASE(arena_heaps),
		CASE(arena_pointers),
		CASE(call_chain),
		CASE(cycles),
		CASE(dead_stack),
		CASE(epoll_eintr),
		CASE(fiber_stacks),
		CASE(fibers),
		CASE(freed_chunks),
		CASE(general_registers),
		CASE(interior_pointers),
		CASE(mmap_roots),
		CASE(mmapped_chunks),
		CASE(moving_pointer),
		CASE(no_unwind_info),
		CASE(red_zone),
		CASE(seccomp_filter),
		CASE(shared_untouched),
		CASE(signal_stacks),
		CASE(signal_storm),
		CASE(sparse_reservation),
		CASE(static_stripped),
		CASE(supplied_stacks),
		CASE(tls_dlopen),
		CASE(vector_registers),
		CASE(zombie_leader),
	};

	return cmocka_run_group_tests_name("cases", tests, NULL, NULL);
}
