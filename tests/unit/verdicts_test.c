/* The verdicts on synthetic images against those of their graphs. */
#include "libheap/graph/disguises.h"
#include "libheap/graph/verdicts.h"
#include "libheap/runtimes/runtime.h"
#include "tests/support/graph.h"
#include "tests/unit/unit.h"

enum {
	ROUNDS = 100,
	MOST_BLOCKS = 150,
	MOST_ROOTS = 24
};

#define ROOTS_AT UINT64_C(0x400000)
#define HEAP_AT UINT64_C(0x7f5a3c400000)

struct world {
	struct rs_image image;
	struct rs_subject subject;
	struct rs_heap heap;
	struct rs_sources sources;
	struct rs_verdicts verdicts;
	struct graph *graph;
};

static void free_world(void *object)
{
	struct world *world = object;

	rs_verdicts_free(&world->verdicts);
	rs_sources_free(&world->sources);
	rs_heap_free(&world->heap);
	rs_image_free(&world->image);
}

/* Gives the end of the last block. Blocks often adjoin each other, or the end of a tile. */
static uint64_t lay_out(struct graph *graph)
{
	uint64_t at = HEAP_AT;

	for (uint64_t left = random_of(1, 10, MOST_BLOCKS); left > 0; left--) {
		uint64_t start =
			random_below(40)
				? at + random_of(0, 0, RS_WORD, RS_CELL)
				: rs_max(at, rs_tile_end(at) - random_of(1, 2, 64, 65) * RS_WORD);
		uint64_t words = random_below(100) ? random_of(1, 2, 3, 5, 63, 64, 65, 513,
							       1 + random_below(9000))
						   : 2 * RS_TILE / RS_WORD;

		graph_add_node(graph, start, words * RS_WORD);
		at = start + words * RS_WORD;
	}
	return at;
}

/* Stores a pointer to, into or just beside a block, unless the slot is taken. */
static void point(struct world *world, uint64_t from, uint64_t slot, size_t to)
{
	struct node node = world->graph->nodes.at[to % rs_max(world->graph->nodes.count, 1)];
	uint64_t word =
		node.address + (random_below(3) ? 0
						: random_of(1, node.size - 1, node.size, UINT64_MAX,
							    random_below(node.size)));

	const struct rs_tile *tile = rs_blocks_tile(&world->heap.blocks, word);

	if (rs_heap_word(&world->heap, slot) != 0 || (tile && rs_tile_has_origin(tile, word)))
		return;
	memcpy((uint8_t *)rs_mirror_at(&world->image.mirror, slot), &word, sizeof word);
	graph_add_edge(world->graph, from, word);
}

static bool is_vacant(const struct world *world, struct rs_range range)
{
	for (uint64_t slot = range.start; slot < range.end; slot += RS_WORD)
		if (rs_heap_word(&world->heap, slot) != 0)
			return false;
	return true;
}

/* As a runtime would: mutes some words full of pointers, plain and disguised, and lets one of them
 * be a tagged pointer to an object behind a header. */
static void overlay(struct world *world, uint64_t from, struct rs_range within)
{
	const struct graph *graph = world->graph;
	uint64_t start = within.start + random_below(rs_range_size(within) / RS_WORD) * RS_WORD;
	struct rs_range muted = { start,
				  rs_min(start + random_of(1, 3, 64, 130) * RS_WORD, within.end) };
	uint64_t live = start + random_below(rs_range_size(muted) / RS_WORD) * RS_WORD;

	if (!is_vacant(world, muted))
		return;
	assert_int_equal(rs_heap_mute(&world->heap, muted), RS_OK);
	for (uint64_t slot = muted.start; slot < muted.end; slot += RS_WORD) {
		struct node node = graph->nodes.at[random_below(graph->nodes.count)];
		uint64_t word = node.address + random_of(0, 0, UINT64_C(0xabcd) << 48);

		if (slot == live && node.size > 2 * RS_WORD && node.address % 3 == 0) {
			rs_heap_unmute(&world->heap, slot);
			graph_add_edge(world->graph, from, node.address);
			word = node.address + 2 * RS_WORD + random_below(4);
		}
		memcpy((uint8_t *)rs_mirror_at(&world->image.mirror, slot), &word, sizeof word);
	}
}

static void overlay_all(struct world *world)
{
	for (size_t i = 0; i < world->graph->nodes.count; i++) {
		struct node node = world->graph->nodes.at[i];

		if (node.size > 2 * RS_WORD && node.address % 3 == 0) {
			assert_int_equal(
				rs_heap_set_origin(&world->heap, node.address + 2 * RS_WORD),
				RS_OK);
			assert_int_equal(rs_blocks_origin(&world->heap.blocks, node.address),
					 node.address + 2 * RS_WORD);
		}
		overlay(world, node.address,
			(struct rs_range){ node.address, node.address + node.size });
	}
	overlay(world, 0, world->sources.list.at[0].range);
	assert_true(rs_blocks_seal(&world->heap.blocks));
}

static void link_blocks(struct world *world)
{
	uint64_t most = random_of(2, 3, 5);

	for (size_t i = 0; i < world->graph->nodes.count; i++) {
		struct node node = world->graph->nodes.at[i];
		uint64_t words = node.size / RS_WORD;

		for (uint64_t left = random_below(most); left > 0; left--)
			point(world, node.address,
			      node.address + random_of(0, words - 1, random_below(words)) * RS_WORD,
			      random_below(6) ? i / 6 * 6 + random_below(6) : random_word());
	}
	for (uint64_t left = random_below(MOST_ROOTS); left > 0; left--)
		point(world, 0, ROOTS_AT + random_below(RS_PAGE / RS_WORD) * RS_WORD,
		      random_word());
}

/* With pages for the roots, and for a heap up to `end`. */
static struct world *make_empty_world(struct graph *graph, uint64_t end)
{
	struct world *world = defer(free_world, allocate(sizeof *world));
	struct rs_mirror *mirror = &world->image.mirror;

	world->graph = graph;
	world->subject.image = &world->image;
	world->heap = (struct rs_heap){ .subject = &world->subject,
					.mirror = mirror,
					.blocks.mirror = mirror };
	struct rs_extent extents[] = {
		{ { ROOTS_AT, ROOTS_AT + RS_PAGE }, RS_PRESENT, NULL },
		{ { HEAP_AT, rs_align_up(end, RS_PAGE) }, RS_PRESENT, NULL },
	};

	assert_true(rs_mirror_place(
		mirror, &(struct rs_memory){ .at = extents, .count = RS_COUNT(extents) },
		&world->image.memory));
	assert_true(rs_array_push(&world->sources.list,
				  (struct rs_source){ extents[0].range, RS_SOURCE_GLOBAL, 0 }));
	return world;
}

static struct world *make_world(void)
{
	struct graph *graph = graph_new();
	struct world *world = make_empty_world(graph, lay_out(graph));

	for (size_t i = 0; i < world->graph->nodes.count; i++) {
		struct node node = world->graph->nodes.at[i];

		assert_int_equal(
			rs_blocks_add(&world->heap.blocks,
				      (struct rs_range){ node.address, node.address + node.size }),
			RS_ADDED);
	}
	assert_true(rs_blocks_seal(&world->heap.blocks));
	if (random_below(2))
		overlay_all(world);
	link_blocks(world);
	graph_judge(world->graph);
	return world;
}

/* Adds the number of blocks in each state to `seen`. */
static void check(const struct world *world, uint64_t *seen)
{
	const struct rs_heads *heads = &world->verdicts.heads;
	uint64_t indirect_bytes = 0;
	uint64_t held_bytes = 0;
	size_t found = 0;

	for (size_t i = 0; i < world->graph->nodes.count; i++) {
		struct node node = world->graph->nodes.at[i];

		assert_int_equal(world->verdicts.states[i], node.state);
		seen[node.state]++;
		indirect_bytes += node.state == RS_STATE_INDIRECT ? node.size : 0;
		if (node.state != RS_STATE_LEAKED && node.state != RS_STATE_POSSIBLE)
			continue;
		assert_true(found < heads->count);
		assert_int_equal(heads->at[found].start, node.address);
		assert_int_equal(heads->at[found].state, node.state);
		held_bytes += heads->at[found++].held_bytes;
	}
	assert_int_equal(found, heads->count);
	assert_int_equal(held_bytes, indirect_bytes);
}

static void verdicts_match_the_graph(void **state)
{
	uint64_t seen[RS_STATE_SUPPRESSED] = { 0 };
	struct rs_error err;

	for (int round = 0; round < ROUNDS; round++) {
		struct world *world = make_world();
		RS_CLEANUP(rs_links_free) struct rs_links links = { 0 };

		if (round % 2 == 0)
			assert_int_equal(rs_links_find(&links, &world->heap, true, UINT64_MAX,
						       random_of(1, 2, 7), &err),
					 RS_OK);
		assert_int_equal(rs_verdicts_reach(&world->verdicts, &world->heap, &links,
						   &world->sources, random_of(1, 2, 7),
						   &(struct rs_progress){ 0 }, &err),
				 RS_OK);
		check(world, seen);
		clean_up(state);
	}
	for (size_t i = 0; i < RS_COUNT(seen); i++)
		assert_true(seen[i] > ROUNDS);
}

static void put(const struct world *world, uint64_t slot, uint64_t word)
{
	for (size_t i = 0; i < sizeof word; i++)
		*(uint8_t *)rs_mirror_at(&world->image.mirror, slot + i) = (uint8_t)(word >> 8 * i);
}

static void add_block(struct world *world, uint64_t start, uint64_t size)
{
	assert_int_equal(
		rs_blocks_add(&world->heap.blocks, (struct rs_range){ start, start + size }),
		RS_ADDED);
}

/* Seals the blocks, and marks from one root. */
static void judge_by_links(struct world *world, uint64_t root, struct rs_links *links)
{
	struct rs_error err;

	put(world, ROOTS_AT, root);
	assert_true(rs_blocks_seal(&world->heap.blocks));
	assert_int_equal(rs_links_find(links, &world->heap, true, UINT64_MAX, 3, &err), RS_OK);
	assert_int_equal(rs_verdicts_reach(&world->verdicts, &world->heap, links, &world->sources,
					   3, &(struct rs_progress){ 0 }, &err),
			 RS_OK);
}

static void the_sweep_for_links_notes_each_disguise(void **state)
{
	const uint64_t lost = HEAP_AT + 2 * RS_TILE - 64;
	const struct {
		uint64_t slot, word;
		enum rs_reason reason;
	} cases[] = {
		{ 3 * RS_PIECE + 19, lost, RS_REASON_UNALIGNED },
		{ 4 * RS_PIECE - 3, lost, RS_REASON_UNALIGNED },
		{ RS_TILE - 1, lost, RS_REASON_UNALIGNED },
		{ 4 * RS_PIECE - RS_WORD, lost | UINT64_C(7) << 60, RS_REASON_TAGGED },
		{ 4 * RS_PIECE, lost + 64, RS_REASON_PAST_END }, /* which is in no tile */
		{ 4 * RS_PIECE, lost - 64, RS_REASON_NONE },
	};

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		struct world *world = make_empty_world(NULL, lost);
		RS_CLEANUP(rs_links_free) struct rs_links links = { 0 };

		add_block(world, HEAP_AT, RS_TILE + RS_PAGE);
		add_block(world, lost, 64);
		put(world, HEAP_AT + RS_PIECE, HEAP_AT + 16);
		put(world, HEAP_AT + cases[i].slot, cases[i].word);
		judge_by_links(world, HEAP_AT, &links);
		assert_int_equal(rs_verdicts_reason(&world->verdicts, 1), cases[i].reason);
		assert_false(rs_pieces_hold(links.suspects, HEAP_AT + RS_PIECE));
		clean_up(state);
	}
}

/* Enough for full tiles, and for a sweep on several threads. Of the tree, every node but the first
 * 1,000 leaves is held. */
static void a_large_tree_is_marked_by_links(void **state)
{
	const uint64_t count = 100003;
	const uint64_t stride = 7919;
	const uint64_t size = 32;
	struct world *world = make_empty_world(NULL, HEAP_AT + count * size);
	RS_CLEANUP(rs_links_free) struct rs_links links = { 0 };

	(void)state;
	for (uint64_t node = 0; node < count; node++) {
		add_block(world, HEAP_AT + node * size, size);
		if (node > 0 && node - (count / 2 + 1) >= 1000)
			put(world,
			    HEAP_AT + (node - 1) / 2 * stride % count * size + node % 2 * RS_WORD,
			    HEAP_AT + node * stride % count * size);
	}
	judge_by_links(world, HEAP_AT, &links);
	for (uint64_t node = 0; node < count; node++)
		assert_int_equal(world->verdicts.states[node * stride % count],
				 node - (count / 2 + 1) < 1000 ? RS_STATE_LEAKED
							       : RS_STATE_REACHABLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = { live_test(verdicts_match_the_graph),
					    live_test(the_sweep_for_links_notes_each_disguise),
					    live_test(a_large_tree_is_marked_by_links) };

	return cmocka_run_group_tests_name("verdicts", tests, NULL, NULL);
}
