#include "cli/show/formats/stacks.h"

#include "base/util.h"
#include "cli/output/label.h"
#include "cli/output/status.h"

/* An entry of an index by id. */
struct known {
	uint32_t id;
	const void *item;
};

static int compare_ids(const void *left, const void *right)
{
	return rs_compare(((const struct known *)left)->id, ((const struct known *)right)->id);
}

static struct known *look_up(struct known *index, size_t count, uint32_t id)
{
	return bsearch(&(struct known){ .id = id }, index, count, sizeof *index, compare_ids);
}

static struct stack_frame *add_frame(struct heap_stacks *stacks, const struct stack_frame *parent,
				     const char *name)
{
	struct stack_frame *frame = &stacks->at[stacks->count++];

	*frame = (struct stack_frame){ .name = label_of(*name ? name : "(no name)"),
				       .parent = parent,
				       .depth = parent ? parent->depth + 1 : 1 };
	return frame;
}

static struct stack_frame *add_below(struct heap_stacks *stacks, const struct stack_frame *parent,
				     const struct rootscan_path *path)
{
	RS_AUTO_FREE char *name =
		formatted("%s%s%s", path->member, *path->member ? ": " : "", path->name);

	return add_frame(stacks, parent, name);
}

static struct stack_frame *add_top(struct heap_stacks *stacks, const struct rootscan_path *path,
				   const struct known *owner)
{
	RS_AUTO_FREE char *title = owner ? owner_title(owner->item) : NULL;
	struct stack_frame *frame = add_frame(stacks, NULL, title ? title : path->name);

	return path->shared ? add_frame(stacks, frame, "(shared with other owners)") : frame;
}

struct heap_stacks heap_stacks_of(const struct audit *audit)
{
	size_t path_count = audit->paths.count;
	size_t owner_count = audit->owners.count;
	struct heap_stacks stacks = { .at = calloc(2 * path_count + 1, sizeof *stacks.at) };
	RS_AUTO_FREE struct known *frames = calloc(path_count + 1, sizeof *frames);
	RS_AUTO_FREE struct known *owners = calloc(owner_count + 1, sizeof *owners);

	need_memory(stacks.at && frames && owners);
	for (size_t i = 0; i < owner_count; i++)
		owners[i] = (struct known){ audit->owners.at[i].id, &audit->owners.at[i] };
	for (size_t i = 0; i < path_count; i++)
		frames[i].id = audit->paths.at[i].id;
	qsort(owners, owner_count, sizeof *owners, compare_ids);
	qsort(frames, path_count, sizeof *frames, compare_ids);

	for (size_t i = 0; i < path_count; i++) {
		const struct rootscan_path *path = &audit->paths.at[i];
		const struct known *parent = look_up(frames, path_count, path->parent);
		struct stack_frame *frame =
			parent ? add_below(&stacks, parent->item, path)
			       : add_top(&stacks, path, look_up(owners, owner_count, path->owner));

		frame->blocks = path->blocks;
		frame->bytes = path->bytes;
		look_up(frames, path_count, path->id)->item = frame;
	}
	return stacks;
}

void heap_stacks_free(struct heap_stacks *stacks)
{
	for (size_t i = 0; i < stacks->count; i++)
		free(stacks->at[i].name);
	free(stacks->at);
}
