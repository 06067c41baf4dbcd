/* The shapes that mimalloc's heap can take, sound and corrupt. mk/allocator-mimalloc.mk runs this
 * with other builds; MIMALLOC_REFUSED then has the words with which one must be refused. */
#include <string.h>

#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

#define LIBRARY "libmimalloc.so.2"

static struct target *start(const char *preload, const char *name)
{
	return target_start_command(
		ARGV("env", format("LD_PRELOAD=%s", preload), target_path("mimalloc_heap"), name));
}

static const struct rootscan_block *block_around(const struct answer *answer, uint64_t address)
{
	for (size_t i = 0; i < answer->blocks.count; i++)
		if (address - answer->blocks.at[i].address < answer->blocks.at[i].size)
			return &answer->blocks.at[i];
	return NULL;
}

static void check_verdicts(struct target *target, const char *allocators)
{
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_complete(answer);
	assert_contains(answer->summary.allocator, allocators);
	assert_declared_leaks(answer, target);
	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];
		const struct rootscan_block *block = block_around(answer, fact->first);

		if (strcmp(fact->kind, "freed") == 0)
			assert_null(block);
		if (strcmp(fact->kind, "aligned") == 0)
			assert_true(block && block->state == ROOTSCAN_STATE_REACHABLE);
	}
	target_finish(target);
}

static void gives_declared_verdicts(void **state)
{
	check_verdicts(start(LIBRARY, *state), "mimalloc");
}

static void blocks_of_two_allocators_hold_each_other(void **state)
{
	(void)state;
	if (getenv("MIMALLOC_LINKED"))
		skip();
	check_verdicts(start("libc.so.6:" LIBRARY, "beside_glibc"), "mimalloc+glibc");
}

static void damage_is_located_and_accuses_nothing(void **state)
{
	struct target *target = start(LIBRARY, *state);
	const struct answer *answer = scan_heap(connect_private(), target->pid);
	const struct rootscan_note *note = find_note(answer, "heap-corrupt");

	assert_non_null(note);
	assert_int_equal(note->address, target_fact(target, "damage")->first);
	assert_false(answer->summary.complete);
	assert_declared_leaks(answer, target);
	target_finish(target);
}

static void is_refused_by_name(void **state)
{
	assert_refused(start(LIBRARY, "own_heap"), *state);
}

#define SOUND(name) live_test_with(name, gives_declared_verdicts, name)
#define DAMAGED(name) live_test_with(name, damage_is_located_and_accuses_nothing, name)

int main(void)
{
	char *refusal = getenv("MIMALLOC_REFUSED");
	const struct CMUnitTest refused[] = { live_test_with("refused", is_refused_by_name,
							     refusal) };
	const struct CMUnitTest tests[] = {
		SOUND("all_sizes"),
		SOUND("stale"),
		SOUND("remote"),
		SOUND("abandoned"),
		SOUND("aligned"),
		SOUND("own_heap"),
		live_test(blocks_of_two_allocators_hold_each_other),
		DAMAGED("wild_link"),
		DAMAGED("cut_list"),
		DAMAGED("double_free"),
		DAMAGED("lost_header"),
	};

	return refusal ? cmocka_run_group_tests_name("mimalloc", refused, NULL, NULL)
		       : cmocka_run_group_tests_name("mimalloc", tests, NULL, NULL);
}
