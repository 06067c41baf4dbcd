#include "libheap/groups.h"

#include <search.h>

static int compare_keys(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct rs_group_key));
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct rs_group *a = *(struct rs_group *const *)left;
	const struct rs_group *b = *(struct rs_group *const *)right;
	int order = rs_compare(rs_group_bytes(b), rs_group_bytes(a));

	return order ? order : rs_compare(a->addresses[0], b->addresses[0]);
}

static void keep(void *group)
{
	(void)group;
}

static void free_tree(void **tree)
{
	tdestroy(*tree, keep);
}

static struct rs_group *group_for(struct rs_groups *groups, void **tree,
				  const struct rs_group_key *key, const struct rs_look *look)
{
	struct rs_group **found = tfind(key, tree, compare_keys);

	if (found)
		return *found;
	struct rs_group *group = malloc(sizeof *group);

	if (!group || !rs_array_push(groups, group)) {
		free(group);
		return NULL;
	}
	*group = (struct rs_group){ .key = *key, .look = *look, .common = look->preview_size };
	return tsearch(group, tree, compare_keys) ? group : NULL;
}

static void join(struct rs_group *group, const struct rs_finding *finding,
		 const struct rs_look *look)
{
	size_t common = 0;

	if (group->blocks < RS_GROUP_ADDRESSES)
		group->addresses[group->blocks] = finding->start;
	group->blocks++;
	group->held_blocks += finding->held_blocks;
	group->held_bytes += finding->held_bytes;
	while (common < group->common && look->preview[common] == group->look.preview[common])
		common++;
	group->common = common;
}

int rs_groups_fold(struct rs_groups *groups, const struct rs_heap *heap,
		   const struct rs_findings *findings, rs_excuse *excuse, void *context,
		   struct rs_error *err)
{
	RS_CLEANUP(free_tree) void *tree = NULL;

	groups->of_finding = calloc(findings->count + 1, sizeof(struct rs_group *));
	if (!groups->of_finding)
		return rs_fail_memory(err);
	for (size_t i = 0; i < findings->count; i++) {
		const struct rs_finding *finding = &findings->at[i];
		struct rs_group_key key = { .size = rs_blocks_size(&heap->blocks, finding->start),
					    .type = "",
					    .state = finding->state,
					    .cycle = finding->cycle };
		struct rs_look look;

		rs_block_look(heap, finding->start, key.size, &look);
		memcpy(key.shape, look.shape, sizeof key.shape);
		if (excuse(context, &key, &look))
			key.state = RS_STATE_SUPPRESSED;
		groups->of_finding[i] = group_for(groups, &tree, &key, &look);
		if (!groups->of_finding[i])
			return rs_fail_memory(err);
		join(groups->of_finding[i], finding, &look);
	}
	rs_array_sort(groups, compare_largest_first);
	for (size_t i = 0; i < groups->count; i++)
		groups->at[i]->id = (uint32_t)i + 1;
	return RS_OK;
}

void rs_groups_free(struct rs_groups *groups)
{
	for (size_t i = 0; i < groups->count; i++)
		free(groups->at[i]);
	rs_array_free(groups);
	free(groups->of_finding);
	groups->of_finding = NULL;
}
