/* Random heaps get the verdicts of their graphs, block for block. HEAP_SEEDS=500 tries more. */
#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "tests/support/allocators.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/graph.h"
#include "tests/support/leaks.h"

enum {
	QUICK_SEEDS = 16,
	MOST_THREADS = 8
};

static const struct graph *graph_of(const struct target *target)
{
	struct graph *graph = graph_new();

	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];

		if (strcmp(fact->kind, "block") == 0)
			graph_add_node(graph, fact->first, fact->second);
		else if (strcmp(fact->kind, "edge") == 0)
			graph_add_edge(graph, fact->first, fact->second);
	}
	graph_judge(graph);
	return graph;
}

/* Adds the number of blocks in each state to `seen`. */
static void check_seed(unsigned seed, uint64_t *seen)
{
	struct target *target = allocator_start("random_heap", format("%u", seed),
						format("%u", 1 + seed % MOST_THREADS));
	const struct answer *answer = scan_heap(connect_private(), target->pid);
	const struct graph *graph = graph_of(target);
	uint64_t lost = 0;

	assert_complete(answer);
	assert_contains(answer->summary.allocator, current_allocator()->name);
	for (size_t i = 0; i < graph->nodes.count; i++) {
		const struct node *node = &graph->nodes.at[i];
		const struct rootscan_block *block = find_block(answer, node->address);

		if (!block || block->size < node->size || block->state != node->state)
			fail_msg("seed %u: the %" PRIu64 " bytes at 0x%" PRIx64
				 " have state %d, not %u",
				 seed, node->size, node->address, block ? (int)block->state : -1,
				 node->state);
		seen[node->state]++;
		lost += node->state >= ROOTSCAN_STATE_INDIRECT;
	}
	assert_int_equal(answer->summary.leaked_blocks, lost);
	for (size_t i = 0; i < target->facts.count; i++)
		if (strcmp(target->facts.at[i].kind, "freed") == 0 &&
		    find_block(answer, target->facts.at[i].first))
			fail_msg("seed %u: 0x%" PRIx64 " was freed", seed,
				 target->facts.at[i].first);
	target_finish(target);
}

static void verdicts_match_the_graph(void **state)
{
	uint64_t seen[ROOTSCAN_STATE_SUPPRESSED] = { 0 };

	for (unsigned seed = 0; seed < repeats("HEAP_SEEDS", QUICK_SEEDS); seed++) {
		check_seed(seed, seen);
		clean_up(state);
		set_up(state);
	}
	for (size_t i = 0; i < RS_COUNT(seen); i++)
		assert_true(seen[i] > 0);
}

static void a_worker_of_io_uring_owns_no_cache(void **state)
{
	struct target *target = allocator_start("uring_cache", NULL, NULL);
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	(void)state;
	assert_complete(answer);
	assert_declared_leaks(answer, target);
	target_finish(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = { live_test(verdicts_match_the_graph),
					    live_test(a_worker_of_io_uring_owns_no_cache) };

	return run_under_allocators("random heaps", tests, RS_COUNT(tests));
}
