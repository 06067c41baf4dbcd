#include "libheap/findings/cycle.h"

#include "libheap/graph/edges.h"
#include "libheap/graph/weak.h"

struct search {
	struct {
		uint64_t start;
		size_t from;
		size_t depth;
	} met[RS_CYCLE_MOST];
	size_t count;
};

static void meet(struct search *search, uint64_t start, size_t from)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->met[i].start == start)
			return;
	search->met[search->count].start = start;
	search->met[search->count].from = from;
	search->met[search->count++].depth = search->met[from].depth + 1;
}

static size_t write_way_to(const struct search *search, size_t last, uint64_t *members)
{
	members[0] = search->met[0].start;
	for (size_t at = last; at != 0; at = search->met[at].from)
		members[search->met[at].depth] = search->met[at].start;
	return search->met[last].depth + 1;
}

size_t rs_cycle_find(const struct rs_heap *heap, uint64_t head, bool strong,
		     uint64_t members[RS_CYCLE_MOST])
{
	struct search search = { .met[0].start = head, .count = 1 };
	bool to_itself = false;

	for (size_t at = 0; at < search.count; at++) {
		for (struct rs_reference_walk walk = rs_references_of(heap, search.met[at].start);
		     rs_reference_next(&walk);) {
			const struct rs_cell *cell = rs_blocks_cell(&heap->blocks, walk.target);

			if (strong && rs_weakness_at(heap, walk.slot) != RS_STRONG)
				continue;
			/* A pointer into the head's own middle is no cycle. */
			to_itself |= at == 0 && walk.word == head;
			if (walk.target == head && at != 0)
				return write_way_to(&search, at, members);
			if (!(cell->marks & rs_cell_bit(walk.target)) &&
			    search.count < RS_CYCLE_MOST)
				meet(&search, walk.target, at);
		}
	}
	return to_itself ? write_way_to(&search, 0, members) : 0;
}
