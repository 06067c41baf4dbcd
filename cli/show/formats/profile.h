/* Memory by stack, as a profiler's formats have it. */
#pragma once

#include "cli/show/copies.h"

/* Its texts are labels. */
struct profile_frame {
	char *name;
	char *file; /* or NULL */
	uint32_t line;
	const struct profile_frame *parent; /* an earlier one, or NULL */
	size_t depth;                       /* 1 without a parent */
	uint64_t blocks;                    /* of the stack that ends here */
	uint64_t bytes;
};

struct profile {
	struct profile_frame *at;
	size_t count;
	const struct rootscan_summary *summary;
	const struct notes *notes;
};

/* An empty one, with room for `frames`. */
struct profile profile_new(const struct rootscan_summary *summary, const struct notes *notes,
			   size_t frames);
struct profile_frame *profile_add(struct profile *profile, const struct profile_frame *parent,
				  const char *name);
void profile_free(struct profile *profile);
