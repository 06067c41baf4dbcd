#include "libheap/findings/groups.h"

static int compare_largest_first(const void *left, const void *right)
{
	const struct rs_group *a = *(struct rs_group *const *)left;
	const struct rs_group *b = *(struct rs_group *const *)right;
	int order = rs_compare(rs_group_bytes(b), rs_group_bytes(a));

	return order ? order : rs_compare(a->addresses[0], b->addresses[0]);
}

static struct rs_group *find_or_make(struct rs_groups *groups, const struct rs_group_key *key,
				     const struct rs_look *look)
{
	struct rs_group *group = rs_map_find(&groups->by_key, key, sizeof *key);

	if (group)
		return group;
	struct rs_group fresh = { .key = *key, .look = *look, .common = look->preview_size };

	group = rs_map_add(&groups->by_key, key, sizeof *key, &fresh, sizeof fresh);
	return group && rs_array_push(groups, group) ? group : NULL;
}

static void join(struct rs_group *group, const struct rs_head *head, const struct rs_look *look)
{
	size_t common = 0;

	if (group->blocks < RS_GROUP_ADDRESSES)
		group->addresses[group->blocks] = head->start;
	group->blocks++;
	group->held_blocks += head->held_blocks;
	group->held_bytes += head->held_bytes;
	while (common < group->common && look->preview[common] == group->look.preview[common])
		common++;
	group->common = common;
}

static struct rs_group *add(struct rs_groups *groups, const struct rs_heap *heap,
			    const struct rs_head *head, rs_excuse *excuse, void *context)
{
	struct rs_group_key key = { .size = rs_blocks_size(&heap->blocks, head->start),
				    .type = "",
				    .state = head->state,
				    .reason = head->reason,
				    .cycle = head->cycle };
	struct rs_look look;

	rs_block_look(heap, head->start, key.size, &look);
	memcpy(key.shape, look.shape, sizeof key.shape);
	const struct rs_type *type =
		groups->types ? rs_type_of(groups->types, head->start, key.size, &look) : NULL;

	if (type && type->evidence != RS_BY_LOOK)
		key.type = type->name;
	if (excuse && groups->stack_at)
		key.stack = groups->stack_at(context, head->start);
	if (excuse && excuse(context, head->start, &key, &look)) {
		key.state = RS_STATE_SUPPRESSED;
		key.reason = RS_REASON_NONE;
	}
	struct rs_group *group = find_or_make(groups, &key, &look);

	if (!group)
		return NULL;
	group->name = type && (group->blocks == 0 || group->name == type->name) ? type->name : NULL;
	join(group, head, &look);
	return group;
}

int rs_groups_add_heads(struct rs_groups *groups, const struct rs_heap *heap,
			const struct rs_heads *heads, rs_excuse *excuse, void *context,
			struct rs_error *err)
{
	groups->of_head = calloc(heads->count + 1, sizeof(struct rs_group *));
	if (!groups->of_head)
		return rs_fail_memory(err);
	for (size_t i = 0; i < heads->count; i++) {
		groups->of_head[i] = add(groups, heap, &heads->at[i], excuse, context);
		if (!groups->of_head[i])
			return rs_fail_memory(err);
	}
	return RS_OK;
}

int rs_groups_add_block(struct rs_groups *groups, const struct rs_heap *heap, uint64_t start,
			enum rs_state state, struct rs_error *err)
{
	return add(groups, heap, &(struct rs_head){ .start = start, .state = (uint8_t)state }, NULL,
		   NULL)
		       ? RS_OK
		       : rs_fail_memory(err);
}

void rs_groups_order(struct rs_groups *groups)
{
	rs_array_sort(groups, compare_largest_first);
	for (size_t i = 0; i < groups->count; i++)
		groups->at[i]->id = (uint32_t)i + 1;
}

void rs_groups_free(struct rs_groups *groups)
{
	rs_map_free(&groups->by_key);
	rs_array_free(groups);
	free(groups->of_head);
	groups->of_head = NULL;
}
