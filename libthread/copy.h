/* Copying whole pages from a stopped process into an image. */
#pragma once

#include <stdint.h>

#include "base/progress.h"
#include "base/team.h"
#include "libimage/image.h"
#include "libthread/space.h"
#include "libthread/stop.h"

struct rs_copy {
	/* What to copy and where to, in order of address. Zero extents are only recorded. */
	struct rs_memory plan;
	struct rs_ranges done;      /* normal: the part of it that has its bytes already */
	size_t jobs;                /* the most threads to work on */
	const struct rs_pair *pair; /* if set, these are the threads */
	struct rs_ranges unreadable;
	uint64_t bytes;
};

/* Has the kernel back the plan's room with pages, which takes longer than the copy itself. */
void rs_copy_fault_in(struct rs_copy *copy, struct rs_progress *progress);

/* The part that needs the process stopped. A page that cannot be read costs only itself. */
int rs_copy_run(struct rs_copy *copy, const struct rs_space *space, const struct rs_stop *stop,
		struct rs_error *err);

/* The same for what needs no stop, such as the child of a fork. */
int rs_copy_run_unstopped(struct rs_copy *copy, const struct rs_space *space,
			  struct rs_progress *progress, struct rs_error *err);

/* Enters what was copied into the image, and notes what was not. */
int rs_copy_commit(struct rs_copy *copy, struct rs_image *image, struct rs_error *err);

void rs_copy_free(struct rs_copy *copy);
