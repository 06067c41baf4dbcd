#include "libthread/fork_hint.h"

#include <linux/seccomp.h>

#include "base/clock.h"
#include "libthread/fork_safety.h"

#define LONG_PAUSE_US (20 * RS_MILLISECOND)
#define MUCH_TO_COPY (128 * RS_MIB) /* with less, it was not the copy that took the time */

static uint64_t seccomp_mode(const struct rs_space *space)
{
	struct rs_proc_text status;

	rs_proc_read(&status, space->dir, "status");
	return rs_proc_number(&status, "Seccomp", 10, SECCOMP_MODE_DISABLED);
}

bool rs_fork_might_work(const struct rs_capture_plan *plan, const struct rs_space *space)
{
	struct rs_fork_survey survey = { 0 };
	struct rs_error ignored;

	if (!plan->may_advise_fork)
		return false;
	uint64_t mode = seccomp_mode(space);
	bool might = (mode == SECCOMP_MODE_DISABLED ||
		      (mode == SECCOMP_MODE_FILTER && !plan->filter_reader.why_none)) &&
		     rs_fork_check_namespaces(space->dir, &ignored) == RS_OK &&
		     (space->seemed_forkable ? rs_fork_survey_status
					     : rs_fork_survey)(&survey, space, &ignored) == RS_OK;

	rs_ranges_free(&survey.unforked);
	return might;
}

void rs_fork_hint(const struct rs_capture_plan *plan, const struct rs_space *space,
		  uint64_t pause_us, struct rs_image *image)
{
	/* Shared memory is copied in the pause in either case. */
	if (pause_us < LONG_PAUSE_US ||
	    image->residence.anonymous < rs_max(MUCH_TO_COPY, image->residence.shared) ||
	    !rs_fork_might_work(plan, space))
		return;
	rs_notes_remark(
		&image->notes, "long-pause",
		"copying stopped the process for %.0f ms; --snapshot fork would shorten that%s",
		(double)pause_us / 1e3,
		seccomp_mode(space) == SECCOMP_MODE_FILTER ? ", if its seccomp filters allow a fork"
							   : "");
}
