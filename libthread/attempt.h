/* One try at a capture. Private to capture.c and fork_capture.c. */
#pragma once

#include "libthread/arena.h"
#include "libthread/capture.h"
#include "libthread/copy.h"
#include "libthread/shared_plan.h"
#include "libthread/survey.h"

struct attempt {
	const struct rs_capture_plan *plan;
	struct rs_image *image;
	struct rs_space *space;
	struct rs_survey survey;
	struct rs_stop stop;
	struct rs_arena arena;
	struct rs_ranges wanted;
	struct rs_memory outline;
	struct rs_early early;
	struct rs_copy copy;
	struct rs_capture_cost *earlier; /* stops */
	bool handed_over;
	struct rs_room room;
	bool streamed; /* the pages of the fork's child are not to be copied */

	struct rs_fork *fork;         /* or NULL; `copy` then has only what the child lacks */
	struct rs_mappings inherited; /* by the child */
	struct rs_copy child_copy;
};
