/* Carries the types of global variables along their pointers. */
#include "base/cache.h"
#include "libheap/graph/backlog.h"
#include "libheap/types/layouts.h"

enum {
	DEEPEST_MEMBER = 64,
	BATCH = 256,
	AHEAD = 32,
	SAMPLES_PER_TYPE = 256,
	SAMPLED_ELEMENTS = 4096
};

/* More would take a leak check past its second. */
#define MOST_DWARF_TO_SAMPLE (32 * RS_MIB)

/* Elements of one type, from `range.start` on. */
struct region {
	struct rs_range range;
	struct rs_layout_of_type *layout;
	uint64_t count;
};

struct typed_word {
	struct rs_layout_of_type *layout;
	uint64_t word;
};

struct pointer {
	struct rs_layout_of_type *layout;
	uint64_t word;
	const struct rs_tile *tile; /* that it points into */
	uint32_t rank;              /* of the block that starts there */
};

/* The time goes into cache misses, so each step is taken for a batch, and prefetches for the next.
 */
struct carrier {
	struct rs_types *types;
	bool sampling;
	struct {
		RS_ARRAY_OF(struct region);
	} queue;
	struct typed_word words[4 * BATCH];
	size_t word_count;
	struct rs_backlog backlog;                         /* closed while sampling */
	struct rs_layout_of_type *tagged[RS_BACKLOG_TAGS]; /* from 1 */
	uint32_t last_tag;
	struct pointer pointers[BATCH];
	size_t pointer_count;
};

static const struct rs_type *type_for(struct rs_types *types, struct rs_layout_of_type *layout,
				      bool array)
{
	if (!layout->types[array]) {
		/* A block that is larger than a struct may also just begin with it, as with a
		 * header. */
		bool guessed = array && !layout->is_pointer && layout->size > sizeof(uint64_t);
		const struct rs_type *type =
			rs_types_intern(types, RS_BY_DWARF, "%s%s", layout->name,
					guessed ? "[]?"
					: array ? "[]"
						: "");

		if (type->id != 0 && !type->layout)
			types->at[type->id - 1]->layout = layout;
		layout->types[array] = type;
	}
	return layout->types[array];
}

/* One that points to its own kind is a node; what makes its block larger is a tail, not more nodes.
 */
static bool is_node(struct carrier *carrier, struct rs_layout_of_type *layout)
{
	for (size_t i = 0; i < layout->count; i++)
		if (layout->at[i].layout->is_pointer &&
		    rs_layout_pointee(carrier->types, layout->at[i].layout) == layout)
			return true;
	return layout->count > 0 && layout->at[layout->count - 1].layout->count == 1 &&
	       layout->at[layout->count - 1].layout->at[0].count == UINT64_MAX;
}

static void follow(struct carrier *carrier, const struct pointer *pointer)
{
	struct rs_types *types = carrier->types;
	uint64_t word = pointer->word;
	uint64_t size = rs_blocks_size(&types->heap->blocks, word);
	struct rs_layout_of_type *layout = rs_layout_pointee(types, pointer->layout);

	if (!layout || layout->size == 0 || layout->size > size)
		return;
	/* Allocators round up, by as much as this. */
	bool larger = size >= 2 * layout->size && size > layout->size + 16;
	bool array = layout->size == 1 || (larger && !is_node(carrier, layout));
	struct region region = { { word, word + size }, layout, array ? size / layout->size : 1 };
	const struct rs_type *type = type_for(types, layout, array);

	if (carrier->sampling) {
		if (layout->samples++ >= SAMPLES_PER_TYPE)
			return;
		rs_likeness_learn(types, word, type);
		region.count = rs_min(region.count, SAMPLED_ELEMENTS);
	} else if (!rs_types_give(types, types->of_reachable, pointer->rank, type)) {
		return;
	}
	if (layout->has_pointers)
		types->failed |= !rs_array_push(&carrier->queue, region);
}

static void follow_batch(struct carrier *carrier)
{
	const struct rs_types *types = carrier->types;
	struct pointer *pointers = carrier->pointers;
	size_t starts = 0;

	for (size_t i = 0; i < carrier->pointer_count; i++) {
		struct pointer pointer = pointers[i];
		const struct rs_cell *cell = rs_tile_cell(pointer.tile, pointer.word);

		if (i + AHEAD < carrier->pointer_count)
			rs_tile_prefetch(pointers[i + AHEAD].tile, pointers[i + AHEAD].word);
		pointer.rank = rs_cell_rank(cell, pointer.word);
		rs_prefetch((const void *)((uintptr_t)types->of_reachable +
					   pointer.rank * sizeof *types->of_reachable));
		pointers[starts] = pointer;
		starts += (cell->starts & rs_cell_bit(pointer.word)) != 0;
	}
	for (size_t i = 0; i < starts; i++)
		if (carrier->sampling ||
		    !rs_types_has(types, types->of_reachable, pointers[i].rank, RS_BY_DWARF))
			follow(carrier, &pointers[i]);
	carrier->pointer_count = 0;
}

static inline void add_to_batch(struct carrier *carrier, struct rs_layout_of_type *layout,
				struct rs_pointer pointer)
{
	if (carrier->pointer_count < AHEAD)
		rs_tile_prefetch(pointer.tile, pointer.word);
	carrier->pointers[carrier->pointer_count++] =
		(struct pointer){ layout, pointer.word, pointer.tile, 0 };
	if (carrier->pointer_count == BATCH)
		follow_batch(carrier);
}

static void put_off_words(struct carrier *carrier)
{
	const struct rs_blocks *blocks = &carrier->types->heap->blocks;

	for (size_t i = 0; i < carrier->word_count; i++) {
		struct rs_layout_of_type *layout = carrier->words[i].layout;
		uint64_t word = carrier->words[i].word;
		const struct rs_tile *tile = rs_blocks_tile(blocks, word);

		if (!tile || !tile->cells || word % RS_WORD != 0)
			continue;
		if (layout->tag == 0 && !carrier->sampling &&
		    carrier->last_tag < RS_BACKLOG_TAGS - 1)
			carrier->tagged[layout->tag = ++carrier->last_tag] = layout;
		struct rs_pointer pointer = { word, tile, layout->tag };

		if (pointer.tag == 0 || !rs_backlog_put(&carrier->backlog, pointer))
			add_to_batch(carrier, layout, pointer);
	}
	carrier->word_count = 0;
}

static inline void note_pointer(struct carrier *carrier, struct rs_layout_of_type *layout,
				uint64_t slot)
{
	uint64_t word = slot % RS_WORD == 0 ? rs_heap_word(carrier->types->heap, slot) : 0;

	carrier->words[carrier->word_count] = (struct typed_word){ layout, word };
	carrier->word_count += word != 0;
	if (carrier->word_count == RS_COUNT(carrier->words))
		put_off_words(carrier);
}

/* NOLINTNEXTLINE(misc-no-recursion): through the members of one type, to DEEPEST_MEMBER */
static void scan(struct carrier *carrier, struct rs_layout_of_type *layout, uint64_t count,
		 struct rs_range rest, int depth)
{
	for (; count > 0 && rest.start < rest.end && depth < DEEPEST_MEMBER; count--) {
		uint64_t left = rest.end - rest.start;

		if (layout->is_pointer)
			note_pointer(carrier, layout, rest.start);
		for (size_t i = 0; i < layout->count; i++) {
			const struct rs_member *member = &layout->at[i];

			if (member->offset >= left)
				continue;
			if (member->layout->is_pointer && member->count == 1)
				note_pointer(carrier, member->layout, rest.start + member->offset);
			else
				scan(carrier, member->layout, member->count,
				     (struct rs_range){ rest.start + member->offset, rest.end },
				     depth + 1);
		}
		rest.start += rs_min(layout->size, left);
	}
}

static void scan_batch(struct carrier *carrier)
{
	const struct rs_mirror *mirror = carrier->types->heap->mirror;
	struct region regions[BATCH];
	size_t count = rs_min(carrier->queue.count, BATCH);
	size_t ahead = rs_min(count, AHEAD);

	for (size_t i = 0; i < count + ahead; i++) {
		if (i < count) {
			regions[i] = carrier->queue.at[--carrier->queue.count];
			uintptr_t bytes = (uintptr_t)rs_mirror_at(mirror, regions[i].range.start);

			rs_prefetch((const void *)bytes);
			rs_prefetch((const void *)(bytes + rs_min(regions[i].layout->size - 1,
								  RS_CACHE_LINE)));
		}
		if (i >= ahead) {
			const struct region *region = &regions[i - ahead];

			scan(carrier, region->layout, region->count, region->range, 0);
		}
	}
}

static void follow_backlog(struct carrier *carrier)
{
	struct rs_pointer pointers[BATCH];
	size_t count = rs_backlog_take(&carrier->backlog, pointers, BATCH);

	for (size_t i = 0; i < count; i++)
		add_to_batch(carrier, carrier->tagged[pointers[i].tag], pointers[i]);
}

static void carry(struct rs_types *types, bool sampling)
{
	struct carrier carrier = { .types = types, .sampling = sampling };

	rs_variables_find(types);
	types->failed |= !sampling && !rs_backlog_open(&carrier.backlog, &types->heap->blocks, 1);
	for (size_t i = 0; !types->failed && i < types->variables.count; i++)
		scan(&carrier, types->variables.at[i].layout, 1, types->variables.at[i].range, 0);
	put_off_words(&carrier);
	while (carrier.pointer_count + carrier.queue.count + carrier.backlog.count > 0) {
		while (carrier.queue.count < BATCH && carrier.backlog.count > 0)
			follow_backlog(&carrier);
		follow_batch(&carrier);
		scan_batch(&carrier);
		put_off_words(&carrier);
	}
	rs_backlog_close(&carrier.backlog);
	rs_array_free(&carrier.queue);
}

void rs_dwarf_sample(struct rs_types *types)
{
	if (rs_variables_dwarf_size(types) <= MOST_DWARF_TO_SAMPLE)
		carry(types, true);
}

void rs_dwarf_assign(struct rs_types *types)
{
	carry(types, false);
}
