/* Dominators, against their definition. */
#include "libheap/graph/dominators.h"
#include "tests/unit/unit.h"

enum {
	MOST_NODES = 48,
	MOST_DEGREE = 24,
	MOST_STARTS = 4,
	LARGE_NODES = 1000,
	NOWHERE = MOST_NODES /* as a dominator: the imagined node above all starts */
};

struct sample {
	struct rs_digraph graph;
	uint32_t first[MOST_NODES + 1];
	uint32_t edges[MOST_NODES * MOST_DEGREE];
	struct rs_start starts[MOST_STARTS];
	size_t start_count;
};

static void make_sample(struct sample *sample)
{
	uint32_t blocks = 1 + (uint32_t)random_below(MOST_NODES - MOST_STARTS);
	uint64_t degrees = random_of(2, 3, 4, MOST_DEGREE);
	uint64_t reach = random_of(3, 6, MOST_NODES); /* a short one makes deep trees */
	uint32_t count = 0;

	sample->start_count = 1 + random_below(MOST_STARTS);
	sample->graph = (struct rs_digraph){ .nodes = blocks + (uint32_t)sample->start_count,
					     .first = sample->first,
					     .edges = sample->edges };
	for (uint32_t node = 0; node < sample->graph.nodes; node++) {
		sample->first[node] = count;
		for (uint64_t left = random_below(degrees) + (node >= blocks); left > 0; left--)
			sample->edges[count++] =
				(uint32_t)((node + blocks - 1 + random_below(reach)) % blocks);
	}
	sample->first[sample->graph.nodes] = count;
	for (uint32_t i = 0; i < sample->start_count; i++)
		sample->starts[i] = (struct rs_start){ .node = blocks + i,
						       .yields = i > 0 && random_below(3) == 0 };
}

static uint64_t bit(uint32_t node)
{
	return UINT64_C(1) << node;
}

static uint64_t reached(const struct rs_digraph *graph, uint64_t from, uint64_t barred)
{
	uint64_t found = from & ~barred;

	for (uint64_t before = 0; found != before;) {
		before = found;
		for (uint32_t node = 0; node < graph->nodes; node++)
			for (uint32_t i = graph->first[node];
			     (found & bit(node)) && i < graph->first[node + 1]; i++)
				found |= bit(graph->edges[i]) & ~barred;
	}
	return found;
}

/* A node dominates what cannot be reached without it. The nearest dominates the least. */
static uint64_t find_naively(const struct rs_digraph *graph, uint64_t starts, uint64_t earlier,
			     uint32_t *dominator)
{
	uint64_t all = reached(graph, starts, earlier);
	int least[MOST_NODES] = { 0 };

	for (uint32_t above = 0; above < graph->nodes; above++) {
		uint64_t lost = all & ~reached(graph, starts, earlier | bit(above));

		for (uint32_t node = 0; node < graph->nodes; node++) {
			if ((lost & bit(node)) && node != above &&
			    (!least[node] || __builtin_popcountll(lost) < least[node])) {
				least[node] = __builtin_popcountll(lost);
				dominator[node] = above;
			}
		}
	}
	return all;
}

static void find(struct rs_preorder *tree, const struct rs_digraph *graph,
		 const struct rs_start *starts, size_t start_count)
{
	assert_true(rs_preorder_prepare(tree, graph, 3));
	assert_true(rs_preorder_search(tree, starts, start_count));
	assert_true(rs_dominators_find(tree));
}

static void match_the_definition(void **state)
{
	(void)state;
	for (int round = 0; round < 3000; round++) {
		struct sample sample;
		struct rs_preorder tree;
		uint32_t expected[MOST_NODES];
		uint64_t all = 0;
		uint64_t starts = 0;

		make_sample(&sample);
		for (uint32_t node = 0; node < MOST_NODES; node++)
			expected[node] = NOWHERE;
		for (size_t i = 0; i < sample.start_count; i++) {
			starts |= bit(sample.starts[i].node);
			if (i + 1 == sample.start_count || sample.starts[i + 1].yields)
				all |= find_naively(&sample.graph, starts, all, expected);
		}
		find(&tree, &sample.graph, sample.starts, sample.start_count);
		assert_int_equal(tree.count, 1 + __builtin_popcountll(all));
		for (uint32_t number = 1; number < tree.count; number++) {
			uint32_t above = tree.parent[number];

			assert_true(all & bit(tree.node[number]));
			assert_true(above < number);
			assert_int_equal(above ? tree.node[above] : NOWHERE,
					 expected[tree.node[number]]);
		}
		rs_preorder_free(&tree);
	}
}

/* Gives how many nodes the start leads to, if the way through `barred` is closed. */
static uint32_t count_reached(const struct rs_digraph *graph, uint32_t barred)
{
	uint32_t queue[LARGE_NODES + 1] = { LARGE_NODES };
	bool seen[LARGE_NODES + 1] = { false };
	uint32_t count = 1;

	seen[barred] = true;
	for (uint32_t head = 0; head < count; head++)
		for (uint32_t i = graph->first[queue[head]]; i < graph->first[queue[head] + 1]; i++)
			if (!seen[graph->edges[i]])
				seen[queue[count++] = graph->edges[i]] = true;
	return count;
}

/* These have paths too long, and edges too many, for one batch. */
static void larger_graphs_lose_what_is_dominated(void **state)
{
	(void)state;
	for (int round = 0; round < 12; round++) {
		uint32_t first[LARGE_NODES + 2] = { 0 };
		uint32_t edges[3 * LARGE_NODES + 1] = { 0 };
		uint32_t dominated[LARGE_NODES + 2] = { 0 };
		const struct rs_digraph graph = { .nodes = LARGE_NODES + 1,
						  .first = first,
						  .edges = edges };
		uint64_t reach = random_of(4, 40, LARGE_NODES / 2);
		struct rs_preorder tree;
		uint32_t count = 0;

		for (uint32_t node = 0; node < LARGE_NODES; first[++node] = count) {
			edges[count++] = (node + 1) % LARGE_NODES;
			for (uint64_t left = random_below(3); left > 0; left--)
				edges[count++] = (uint32_t)((node + LARGE_NODES - reach +
							     random_below(reach * 5 / 4 + 2)) %
							    LARGE_NODES);
		}
		first[LARGE_NODES + 1] = count + 1;
		find(&tree, &graph, &(struct rs_start){ .node = LARGE_NODES }, 1);
		assert_int_equal(tree.count, LARGE_NODES + 2);
		for (uint32_t number = tree.count - 1; number > 1; number--) {
			dominated[tree.parent[number]] += ++dominated[number];
			assert_int_equal(dominated[number],
					 graph.nodes - count_reached(&graph, tree.node[number]));
		}
		rs_preorder_free(&tree);
	}
}

/* Each node points to the next and to the one before, and the last node starts the search. */
static void a_list_of_ten_million_needs_no_stack(void **state)
{
	const uint32_t length = 10000000;
	RS_AUTO_FREE uint32_t *first = calloc(length + 2, sizeof *first);
	RS_AUTO_FREE uint32_t *edges = calloc(2 * (size_t)length + 1, sizeof *edges);
	struct rs_preorder tree;
	uint32_t wrong = 0;

	(void)state;
	assert_true(first && edges);
	for (uint32_t node = 0; node < length; node++) {
		first[node + 1] = 2 * node + 2;
		edges[first[node]] = (node + 1) % length;
		edges[first[node] + 1] = node - (node > 0);
	}
	first[length + 1] = first[length] + 1;
	find(&tree, &(struct rs_digraph){ .nodes = length + 1, .first = first, .edges = edges },
	     &(struct rs_start){ .node = length }, 1);
	assert_int_equal(tree.count, length + 2);
	for (uint32_t number = 2; number < tree.count; number++)
		wrong += tree.node[number] != number - 2 || tree.parent[number] != number - 1;
	assert_int_equal(wrong, 0);
	rs_preorder_free(&tree);
}

/* Start 5 holds 0 and 1, and start 6 stands for the leaks. Weak edges lead from 0 to 1 and 2, and
 * from 3 to 4. */
static void weak_edges_count_only_where_no_others_lead(void **state)
{
	uint32_t first[] = { 0, 0, 0, 2, 2, 2, 4, 5 };
	uint32_t edges[] = { 1, 3, 0, 1, 2 };
	struct rs_weak_edge weak[] = { { 0, 1 }, { 0, 2 }, { 3, 4 } };
	uint64_t has_weak = bit(0) | bit(3);
	const struct rs_digraph graph = { 7, first, edges, { weak, 3, 3 }, &has_weak, NULL };
	const struct rs_start starts[] = { { .node = 5 }, { .node = 6, .after_weak = true } };
	const uint32_t expected[] = { 5, 5, 0, 2, 3, NOWHERE, NOWHERE };
	struct rs_preorder tree;

	(void)state;
	find(&tree, &graph, starts, 2);
	assert_int_equal(tree.count, 8);
	for (uint32_t number = 1; number < tree.count; number++)
		assert_int_equal(tree.parent[number] ? tree.node[tree.parent[number]] : NOWHERE,
				 expected[tree.node[number]]);
	rs_preorder_free(&tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(match_the_definition),
		cmocka_unit_test(larger_graphs_lose_what_is_dominated),
		cmocka_unit_test(a_list_of_ten_million_needs_no_stack),
		cmocka_unit_test(weak_edges_count_only_where_no_others_lead),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
