#include "tests/support/shapes.h"

#include <string.h>

#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"

struct target *shape_start(const struct shape *shape)
{
	return target_start_command(
		ARGV("env", format("LD_PRELOAD=%s", shape->preload ? shape->preload : ""),
		     shape->variable ? shape->variable : "UNUSED=", target_path(shape->program),
		     shape->name));
}

static const struct rootscan_block *block_around(const struct answer *answer, uint64_t address)
{
	for (size_t i = 0; i < answer->blocks.count; i++)
		if (address - answer->blocks.at[i].address < answer->blocks.at[i].size)
			return &answer->blocks.at[i];
	return NULL;
}

void shape_gives_declared_verdicts(void **state)
{
	const struct shape *shape = *state;
	struct target *target = shape_start(shape);
	bool forks = strcmp(shape->name, "forked") == 0;
	pid_t pid = forks ? (pid_t)target_fact(target, "child")->first : target->pid;
	const struct answer *answer = scan_heap(connect_private(), pid);

	assert_string_equal(answer->summary.allocator, shape->allocators);
	assert_declared_leaks(answer, target);
	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];
		const struct rootscan_block *block = block_around(answer, fact->first);

		if (strcmp(fact->kind, "freed") == 0)
			assert_null(block);
		if (strcmp(fact->kind, "usable") == 0)
			assert_int_equal(block ? block->size : 0, fact->second);
		if (strcmp(fact->kind, "aligned") == 0)
			assert_true(block && block->state == ROOTSCAN_STATE_REACHABLE);
	}
	target_finish(target);
}

void shape_has_its_damage_located(void **state)
{
	struct target *target = shape_start(*state);

	assert_int_equal(assert_damaged(target, "heap-corrupt")->address,
			 target_fact(target, "damage")->first);
}

void shape_is_the_same_when_recorded(void **state)
{
	assert_recording_has_leaks(shape_start(*state), 2);
}
