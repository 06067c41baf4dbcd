#include "cli/commands/diff/ranking.h"

#include <string.h>

#include "cli/output/status.h"

struct amount *amounts_add(struct amounts *amounts, const char *name, uint64_t bytes,
			   uint64_t blocks)
{
	struct amount amount = { .name = must_get(strdup(name)), .bytes = bytes, .blocks = blocks };

	need_memory(rs_array_push(amounts, amount));
	return &amounts->at[amounts->count - 1];
}

void amounts_free(struct amounts *amounts)
{
	for (size_t i = 0; i < amounts->count; i++)
		free(amounts->at[i].name);
	rs_array_free(amounts);
}

static int by_name(const void *first, const void *second)
{
	const struct amount *a = first, *b = second;

	return strcmp(a->name, b->name);
}

static int by_growth(const void *first, const void *second)
{
	const struct change *a = first, *b = second;

	if (bytes_change(a) != bytes_change(b))
		return bytes_change(a) > bytes_change(b) ? -1 : 1;
	if (blocks_change(a) != blocks_change(b))
		return blocks_change(a) > blocks_change(b) ? -1 : 1;
	return by_name(&a->new, &b->new);
}

/* Adds up the amounts from `*next` on that are named as `model` is. */
static struct amount take(const struct amounts *amounts, size_t *next, const struct amount *model)
{
	struct amount sum = { .name = model->name, .group = model->group };

	for (; *next < amounts->count && by_name(&amounts->at[*next], model) == 0; ++*next) {
		sum.bytes += amounts->at[*next].bytes;
		sum.blocks += amounts->at[*next].blocks;
		sum.address = amounts->at[*next].address;
	}
	return sum;
}

struct changes rank_changes(struct amounts *old, struct amounts *new)
{
	struct changes changes = { 0 };

	rs_array_sort(old, by_name);
	rs_array_sort(new, by_name);
	for (size_t i = 0, k = 0; i < old->count || k < new->count;) {
		bool only_old = k == new->count ||
				(i < old->count && by_name(&old->at[i], &new->at[k]) < 0);
		const struct amount *model = only_old ? &old->at[i] : &new->at[k];
		struct change change = { take(old, &i, model), take(new, &k, model) };

		if (bytes_change(&change) || blocks_change(&change))
			need_memory(rs_array_push(&changes, change));
	}
	rs_array_sort(&changes, by_growth);
	return changes;
}
