#include "cli/show/formats/profile.h"

#include "cli/output/label.h"

struct profile profile_new(const struct rootscan_summary *summary, const struct notes *notes,
			   size_t frames)
{
	return (struct profile){ .at = must_get(calloc(frames + 1, sizeof(struct profile_frame))),
				 .summary = summary,
				 .notes = notes };
}

struct profile_frame *profile_add(struct profile *profile, const struct profile_frame *parent,
				  const char *name)
{
	struct profile_frame *frame = &profile->at[profile->count++];

	*frame = (struct profile_frame){ .name = label_of(*name ? name : "(no name)"),
					 .parent = parent,
					 .depth = parent ? parent->depth + 1 : 1 };
	return frame;
}

void profile_free(struct profile *profile)
{
	for (size_t i = 0; i < profile->count; i++) {
		free(profile->at[i].name);
		free(profile->at[i].file);
	}
	free(profile->at);
}
