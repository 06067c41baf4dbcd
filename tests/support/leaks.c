#include "tests/support/leaks.h"

#include <inttypes.h>
#include <string.h>

#include "tests/support/test.h"

static bool is_lost(const struct rootscan_block *block)
{
	return block->state == ROOTSCAN_STATE_LEAKED || block->state == ROOTSCAN_STATE_INDIRECT;
}

void assert_declared_leaks(const struct answer *answer, const struct target *target)
{
	uint64_t leaks = 0;

	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];
		bool leak = strcmp(fact->kind, "leak") == 0;

		if (!leak && strcmp(fact->kind, "live") != 0)
			continue;
		const struct rootscan_block *block = find_block(answer, fact->first);

		leaks += block && is_lost(block) && leak;
		if (answer->summary.complete &&
		    (!block || block->size < fact->second || is_lost(block) != leak))
			fail_msg("\"%s 0x%" PRIx64 " %" PRIu64 "\" has state %d", fact->kind,
				 fact->first, fact->second, block ? (int)block->state : -1);
	}
	assert_int_equal(answer->summary.leaked_blocks, leaks);
	assert_int_equal(answer->summary.blocks, answer->blocks.count);
}
