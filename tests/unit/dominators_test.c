/* Dominators, against their definition. */
#include "libheap/audit/dominators.h"
#include "tests/unit/unit.h"

enum {
	MOST_NODES = 48,
	MOST_DEGREE = 24,
	MOST_STARTS = 4,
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
	sample->graph = (struct rs_digraph){ blocks + (uint32_t)sample->start_count, sample->first,
					     sample->edges };
	for (uint32_t node = 0; node < sample->graph.nodes; node++) {
		sample->first[node] = count;
		for (uint64_t left = random_below(degrees) + (node >= blocks); left > 0; left--)
			sample->edges[count++] =
				(uint32_t)((node + blocks - 1 + random_below(reach)) % blocks);
	}
	sample->first[sample->graph.nodes] = count;
	for (uint32_t i = 0; i < sample->start_count; i++)
		sample->starts[i] = (struct rs_start){ blocks + i, i > 0 && random_below(3) == 0 };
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

static void match_the_definition(void **state)
{
	(void)state;
	for (int round = 0; round < 3000; round++) {
		struct sample sample;
		struct rs_dominators tree = { 0 };
		struct rs_error err;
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
		assert_int_equal(rs_dominators_find(&tree, &sample.graph, sample.starts,
						    sample.start_count, &err),
				 RS_OK);
		assert_int_equal(tree.count, 1 + __builtin_popcountll(all));
		for (uint32_t number = 1; number < tree.count; number++) {
			uint32_t above = tree.dominator[number];

			assert_true(all & bit(tree.node[number]));
			assert_true(above < number);
			assert_int_equal(above ? tree.node[above] : NOWHERE,
					 expected[tree.node[number]]);
		}
		rs_dominators_free(&tree);
	}
}

/* Each node points to the next and to the one before, and the last node starts the search. */
static void a_list_of_ten_million_needs_no_stack(void **state)
{
	const uint32_t length = 10000000;
	RS_AUTO_FREE uint32_t *first = calloc(length + 2, sizeof *first);
	RS_AUTO_FREE uint32_t *edges = calloc(2 * (size_t)length + 1, sizeof *edges);
	struct rs_dominators tree = { 0 };
	struct rs_error err;
	uint32_t wrong = 0;

	(void)state;
	assert_true(first && edges);
	for (uint32_t node = 0; node < length; node++) {
		first[node + 1] = 2 * node + 2;
		edges[first[node]] = (node + 1) % length;
		edges[first[node] + 1] = node - (node > 0);
	}
	first[length + 1] = first[length] + 1;
	assert_int_equal(rs_dominators_find(&tree, &(struct rs_digraph){ length + 1, first, edges },
					    &(struct rs_start){ length, false }, 1, &err),
			 RS_OK);
	assert_int_equal(tree.count, length + 2);
	for (uint32_t number = 2; number < tree.count; number++)
		wrong += tree.node[number] != number - 2 || tree.dominator[number] != number - 1;
	assert_int_equal(wrong, 0);
	rs_dominators_free(&tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(match_the_definition),
		cmocka_unit_test(a_list_of_ten_million_needs_no_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
