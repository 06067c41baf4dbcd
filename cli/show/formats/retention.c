#include "base/util.h"
#include "cli/show/formats/formats.h"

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

static struct profile_frame *add_below(struct profile *profile, const struct profile_frame *parent,
				       const struct rootscan_path *path)
{
	RS_AUTO_FREE char *name =
		formatted("%s%s%s", path->member, *path->member ? ": " : "", path->name);

	return profile_add(profile, parent, name);
}

static struct profile_frame *add_top(struct profile *profile, const struct rootscan_path *path,
				     const struct known *owner)
{
	RS_AUTO_FREE char *title = owner ? owner_title(owner->item) : NULL;
	struct profile_frame *frame = profile_add(profile, NULL, title ? title : path->name);

	return path->shared ? profile_add(profile, frame, "(shared with other owners)") : frame;
}

struct profile profile_of_audit(const struct audit *audit)
{
	size_t path_count = audit->paths.count;
	size_t owner_count = audit->owners.count;
	struct profile profile = profile_new(&audit->summary, &audit->notes, 2 * path_count);
	RS_AUTO_FREE struct known *frames = calloc(path_count + 1, sizeof *frames);
	RS_AUTO_FREE struct known *owners = calloc(owner_count + 1, sizeof *owners);

	need_memory(frames && owners);
	for (size_t i = 0; i < owner_count; i++)
		owners[i] = (struct known){ audit->owners.at[i].id, &audit->owners.at[i] };
	for (size_t i = 0; i < path_count; i++)
		frames[i].id = audit->paths.at[i].id;
	qsort(owners, owner_count, sizeof *owners, compare_ids);
	qsort(frames, path_count, sizeof *frames, compare_ids);

	for (size_t i = 0; i < path_count; i++) {
		const struct rootscan_path *path = &audit->paths.at[i];
		const struct known *parent = look_up(frames, path_count, path->parent);
		struct profile_frame *frame =
			parent ? add_below(&profile, parent->item, path)
			       : add_top(&profile, path, look_up(owners, owner_count, path->owner));

		frame->blocks = path->blocks;
		frame->bytes = path->bytes;
		look_up(frames, path_count, path->id)->item = frame;
	}
	return profile;
}
