#include "libheap/findings/sorts.h"

#include "libheap/findings/cycle.h"
#include "libheap/findings/knots.h"
#include "libheap/findings/residence.h"

/* Chiefs that have no type of their own are told apart by these. */
struct family_key {
	uint32_t type;  /* an id, or 0 */
	uint16_t links; /* a bit for each of the first words that is a pointer */
	uint16_t is_text;
};

struct size_key {
	struct family_key family;
	uint64_t size; /* 0 for any */
};

struct family {
	uint64_t count;
	uint64_t *commonest[2]; /* the counts of two sizes */
};

struct member {
	struct rs_lost lost;
	struct size_key key;
};

struct sorter {
	RS_ARRAY_OF(struct member);
	struct rs_types *types;
	const struct rs_verdicts *verdicts;
	struct rs_knots knots;
	struct rs_map censuses; /* by type id: its blocks in structures that have a cycle */
	struct rs_map families;
	struct rs_map sizes;        /* counts */
	struct rs_map type_of_size; /* an id, or 0 if chiefs of several types have that size */
	struct rs_map indices;      /* of sorts */
	bool failed;
};

static void *find_or_add(struct sorter *sorter, struct rs_map *map, const void *key,
			 size_t key_size, const void *fresh, size_t size)
{
	void *value = rs_map_find(map, key, key_size);

	value = value ? value : rs_map_add(map, key, key_size, fresh, size);
	sorter->failed |= !value;
	return value;
}

static uint64_t *census_of(struct sorter *sorter, uint64_t start)
{
	const struct rs_type *type = rs_type_of_block(sorter->types, start);

	return rs_is_programs_own(type) || rs_counts_references(type)
		       ? find_or_add(sorter, &sorter->censuses, &type->id, sizeof type->id,
				     &(uint64_t){ 0 }, sizeof(uint64_t))
		       : NULL;
}

static void take_census(struct sorter *sorter, const struct rs_head *head)
{
	for (size_t i = 0; i <= head->held_blocks; i++) {
		uint64_t *census =
			census_of(sorter, i ? sorter->verdicts->indirect.at[head->held_at + i - 1]
					    : head->start);

		if (census)
			++*census;
	}
}

/* The program's own types come first, and of those the rarer: a document before its pages. */
static bool is_better_chief(struct sorter *sorter, uint64_t start, uint64_t chief)
{
	const struct rs_blocks *blocks = &sorter->types->heap->blocks;
	const struct rs_type *a = rs_type_of_block(sorter->types, start);
	const struct rs_type *b = rs_type_of_block(sorter->types, chief);
	const uint64_t *census[] = { census_of(sorter, start), census_of(sorter, chief) };

	if (!census[0] != !census[1])
		return census[0] != NULL;
	/* Stale words keep a few of each, so only a clear difference counts. */
	if (census[0] && rs_min(*census[0], *census[1]) * 5 < rs_max(*census[0], *census[1]) * 4)
		return *census[0] < *census[1];
	int order = rs_compare(a->evidence, b->evidence);

	order = order ? order
		      : rs_compare(rs_blocks_size(blocks, start), rs_blocks_size(blocks, chief));
	return (order ? order : strcmp(b->name, a->name)) > 0;
}

/* Which block heads a cycle depends on its address, and must not decide the sort. */
static uint64_t chief_of(struct sorter *sorter, const struct rs_head *head)
{
	uint64_t members[RS_CYCLE_MOST];
	uint64_t chief = head->start;

	for (size_t i = 0;
	     head->cycle && !head->counted && i < rs_min(head->held_blocks, RS_CYCLE_MOST); i++) {
		uint64_t start = sorter->verdicts->indirect.at[head->held_at + i];

		if (is_better_chief(sorter, start, chief) &&
		    rs_cycle_find(sorter->types->heap, start, true, members) > 1)
			chief = start;
	}
	return chief;
}

/* A word that was never written may still link to free memory, so a shape would differ by chance.
 */
static bool is_link(const struct rs_heap *heap, char kind, uint64_t word)
{
	return kind == 'm' ? !rs_module_is_libc(rs_modules_find(heap->subject->modules, word))
			   : kind == 'p' && rs_blocks_size(&heap->blocks, word) != 0;
}

static struct size_key key_of(struct rs_types *types, uint64_t chief)
{
	struct size_key key = { .size = rs_blocks_size(&types->heap->blocks, chief) };
	struct rs_look look;

	rs_block_look(types->heap, chief, key.size, &look);
	const struct rs_type *type = rs_type_of(types, chief, key.size, &look);

	key.family.type = type->evidence > RS_BY_LOOK ? type->id : 0;
	if (key.family.type != 0)
		return key;
	key.family.is_text = strcmp(look.shape, "text") == 0;
	for (size_t i = 0; i < RS_SHAPE_WORDS; i++)
		if (is_link(types->heap, look.shape[i],
			    rs_heap_word(types->heap, chief + i * RS_WORD)))
			key.family.links |= (uint16_t)(1 << i);
	return key;
}

static void count_size(struct sorter *sorter, struct size_key key)
{
	struct family *family =
		find_or_add(sorter, &sorter->families, &key.family, sizeof key.family,
			    &(struct family){ 0 }, sizeof *family);
	uint64_t *count = find_or_add(sorter, &sorter->sizes, &key, sizeof key, &(uint64_t){ 0 },
				      sizeof *count);

	if (sorter->failed)
		return;
	uint64_t **top = family->commonest;

	family->count++;
	++*count;
	if (count != top[0] && (!top[1] || *count > *top[1]))
		top[1] = count;
	if (top[1] && (!top[0] || *top[1] > *top[0])) {
		count = top[1];
		top[1] = top[0];
		top[0] = count;
	}
}

/* Blocks of many sizes are told apart by their pointers, and those of one size by that alone: some
 * of their pointers may be null. */
static struct size_key sort_key_of(const struct sorter *sorter, struct size_key key)
{
	if (key.family.type != 0 || key.family.is_text)
		return (struct size_key){ key.family, 0 };
	const struct family *family =
		rs_map_find(&sorter->families, &key.family, sizeof key.family);
	uint64_t in_two =
		*family->commonest[0] + (family->commonest[1] ? *family->commonest[1] : 0);
	const uint32_t *type = rs_map_find(&sorter->type_of_size, &key.size, sizeof key.size);

	if (in_two * 10 < family->count * 9)
		return (struct size_key){ key.family, 0 };
	if (type && *type != 0 && key.family.links != 0)
		return (struct size_key){ .family.type = *type };
	return (struct size_key){ .size = key.size };
}

static void join(struct sorter *sorter, struct rs_sort *sort, const struct member *member)
{
	const struct rs_heap *heap = sorter->types->heap;
	const struct rs_head *head = member->lost.head;
	uint64_t count = ++sort->heads;
	bool counted = head->held_blocks > 0 && head->cycle &&
		       rs_counts_references(rs_type_of_block(sorter->types, member->lost.chief));

	if (count <= RS_SORT_SAMPLES)
		sort->samples[count - 1] = member->lost;
	else if ((count & (count - 1)) == 0)
		sort->samples[__builtin_ctzll(count) % RS_SORT_SAMPLES] = member->lost;
	sort->structures +=
		rs_max(counted ? rs_knots_count(&sorter->knots, sorter->verdicts, head) : 0, 1);
	sort->cycles += head->cycle;
	sort->counted += head->counted;
	sort->all.blocks += 1 + head->held_blocks;
	sort->all.bytes += rs_blocks_size(&heap->blocks, head->start) + head->held_bytes;
	sort->resident_bytes += rs_block_resident(heap, head->start);
	for (size_t i = 0; i < head->held_blocks; i++)
		sort->resident_bytes +=
			rs_block_resident(heap, sorter->verdicts->indirect.at[head->held_at + i]);
	sort->least_size = rs_min(sort->least_size, member->key.size);
	sort->most_size = rs_max(sort->most_size, member->key.size);
}

static void assign(struct sorter *sorter, struct rs_sorts *sorts, const struct member *member)
{
	struct size_key key = sort_key_of(sorter, member->key);
	const size_t *index = find_or_add(sorter, &sorter->indices, &key, sizeof key, &sorts->count,
					  sizeof sorts->count);

	if (index && *index == sorts->count)
		sorter->failed |= !rs_array_push(
			sorts,
			(struct rs_sort){ .type = key.family.type
							  ? sorter->types->at[key.family.type - 1]
							  : rs_type_of_block(sorter->types,
									     member->lost.chief),
					  .least_size = UINT64_MAX });
	if (index && !sorter->failed)
		join(sorter, &sorts->at[*index], member);
}

static void enter(struct sorter *sorter, struct rs_sorts *sorts, const struct rs_head *head)
{
	struct member member = { .lost = { head, chief_of(sorter, head) } };

	member.key = key_of(sorter->types, member.lost.chief);
	/* No other block can change the sort of a runtime's object, and its garbage has millions.
	 */
	if (member.key.family.type != 0 &&
	    sorter->types->at[member.key.family.type - 1]->evidence == RS_BY_RUNTIME) {
		assign(sorter, sorts, &member);
		return;
	}
	sorter->failed |= !rs_array_push(sorter, member);
	if (member.key.family.type == 0) {
		count_size(sorter, member.key);
		return;
	}
	uint32_t *type = find_or_add(sorter, &sorter->type_of_size, &member.key.size,
				     sizeof member.key.size, &member.key.family.type, sizeof *type);

	if (type && *type != member.key.family.type)
		*type = 0;
}

bool rs_sorts_find(struct rs_sorts *sorts, struct rs_types *types,
		   const struct rs_verdicts *verdicts, const struct rs_heads *heads)
{
	struct sorter sorter = { .types = types, .verdicts = verdicts, .knots.types = types };

	for (size_t i = 0; !sorter.failed && i < heads->count; i++)
		if (heads->at[i].cycle)
			take_census(&sorter, &heads->at[i]);
	for (size_t i = 0; !sorter.failed && i < heads->count; i++)
		if (heads->at[i].state != RS_STATE_POSSIBLE)
			enter(&sorter, sorts, &heads->at[i]);
	for (size_t i = 0; !sorter.failed && i < sorter.count; i++)
		assign(&sorter, sorts, &sorter.at[i]);
	rs_array_free(&sorter);
	rs_knots_free(&sorter.knots);
	rs_map_free(&sorter.censuses);
	rs_map_free(&sorter.families);
	rs_map_free(&sorter.sizes);
	rs_map_free(&sorter.type_of_size);
	rs_map_free(&sorter.indices);
	return !sorter.failed && !sorter.knots.failed;
}
