/* A look at a process while it still runs, so that the stop finds everything ready. */
#pragma once

#include "libthread/proc.h"
#include "libthread/space.h"
#include "libthread/target.h"

struct rs_survey {
	struct rs_space space;
	struct rs_threads threads; /* by id; with names, and registers as far as /proc has them */
};

/* Leaves the mappings of this moment in the space. `selected` is sorted; if empty, all threads. */
int rs_survey_take(struct rs_survey *survey, const struct rs_target *target,
		   const struct rs_tids *selected, struct rs_error *err);

/* Roughly how many bytes of stack the threads use, and `ranges` hold. */
int rs_survey_measure(const struct rs_survey *survey, const struct rs_ranges *ranges,
		      uint64_t *bytes, struct rs_error *err);

void rs_survey_name_thread(const struct rs_survey *survey, const struct rs_target *target,
			   struct rs_thread *thread);
void rs_survey_free(struct rs_survey *survey);
