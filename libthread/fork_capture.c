#include "libthread/fork_capture.h"

#include <errno.h>
#include <fcntl.h>

#include "libthread/budget.h"
#include "libthread/fork.h"
#include "libthread/fork_store.h"
#include "libthread/memory_plan.h"
#include "libthread/pages.h"

static int outline_likely(struct attempt *attempt, struct rs_error *err)
{
	RS_AUTO_FREE struct rs_mappings chosen = { 0 };
	const struct rs_mappings *mappings = &attempt->image->mappings;
	struct rs_notes ignored = { 0 };

	for (size_t i = 0; i < mappings->count; i++)
		if (rs_ranges_hold(&attempt->fork->survey.unforked, mappings->at[i].range.start) &&
		    !rs_array_push(&chosen, mappings->at[i]))
			return rs_fail_memory(err);
	return rs_outline_all(&attempt->survey.space, &chosen, false, &attempt->early,
			      &attempt->outline, &ignored, err);
}

int rs_fork_measure(struct attempt *attempt, uint64_t *bytes, struct rs_error *err)
{
	const struct rs_capture_plan *plan = attempt->plan;
	const struct rs_space *space = &attempt->survey.space;
	const struct rs_fork_survey *found = &attempt->fork->survey;

	if (rs_fork_prepare(attempt->fork, space, err) < 0 || outline_likely(attempt, err) < 0)
		return err->code;
	*bytes = rs_memory_present_size(&attempt->outline);
	uint64_t in_child = plan->all_memory ? found->private_bytes : 0;
	int status = rs_budget_decide(attempt, *bytes, in_child, err);

	*bytes += in_child;
	if (status == RS_OK)
		return RS_OK;
	return plan->all_memory ? err->code
				: rs_fork_object(err, "there is no room for a copy of the memory "
						      "that a child would share or lack");
}

/* .assume.all-or-none: of a private mapping, a child gets all written pages or none. So we need not
 * trust the flags that we saw before the stop, which take as long as a fork to read again. */
static int outline_lacking(struct attempt *attempt, struct rs_error *err)
{
	RS_AUTO_FREE struct rs_mappings lacking = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges populated = { 0 };
	const struct rs_space *child = &attempt->fork->child;
	struct rs_image *image = attempt->image;
	bool can_ask = rs_pages_can_skip(child);

	if (!can_ask && rs_pages_list_mappings(child, RS_MAPPINGS_POPULATED, &populated, err) < 0)
		return err->code;
	for (size_t i = 0; i < image->mappings.count; i++) {
		const struct rs_mapping *mapping = &image->mappings.at[i];
		bool in_child = !(mapping->access & RS_SHARED) && !rs_mapping_is_device(mapping) &&
				(can_ask ? rs_pages_any(child, mapping->range)
					 : rs_ranges_hold(&populated, mapping->range.start));

		if (!rs_array_push(in_child ? &attempt->inherited : &lacking, *mapping))
			return rs_fail_memory(err);
	}
	return rs_outline_all(attempt->space, &lacking, false, &attempt->early, &attempt->outline,
			      &image->notes, err);
}

int rs_fork_and_outline(struct attempt *attempt, struct rs_error *err)
{
	return rs_fork_make(attempt->fork, attempt->streamed, err) < 0
		       ? err->code
		       : outline_lacking(attempt, err);
}

static int copy_child(struct attempt *attempt, const struct rs_memory *outline,
		      struct rs_error *err)
{
	const struct rs_capture_plan *plan = attempt->plan;
	struct rs_copy *copy = &attempt->child_copy;

	if (rs_budget_check_size(attempt, attempt->copy.bytes + rs_memory_present_size(outline),
				 err) < 0)
		return err->code;
	if (!rs_mirror_place(&attempt->image->mirror, outline, &copy->plan))
		return rs_fail_memory(err);
	if (rs_copy_run_unstopped(copy, &attempt->fork->child, plan->progress, err) < 0 ||
	    rs_fork_check_child(attempt->fork, err) < 0)
		return err->code;
	return rs_copy_commit(copy, attempt->image, err);
}

static int stream_child(struct attempt *attempt, const struct rs_memory *outline,
			struct rs_error *err)
{
	RS_AUTO_FREE struct rs_memory stored = { 0 };
	RS_AUTO_FREE struct rs_memory copied = { 0 };
	const struct rs_space *child = &attempt->fork->child;
	int status =
		rs_fork_store_divide(child, &attempt->inherited, outline, &stored, &copied, err);

	if (rs_fork_check_child(attempt->fork, err) < 0 || status < 0 ||
	    copy_child(attempt, &copied, err) < 0)
		return err->code;
	return rs_fork_store_attach(child, &stored, attempt->image) ? RS_OK : rs_fail_memory(err);
}

static int hand_child_over(struct attempt *attempt, const struct rs_memory *outline,
			   struct rs_capture_cost so_far, struct rs_error *err)
{
	RS_CLEANUP(rs_space_close) struct rs_space child = RS_NO_SPACE;
	struct rs_memory *uncopied = &attempt->image->uncopied;
	const struct rs_ranges none = { 0 };

	if (!rs_memory_add_outside(uncopied, outline, &none) ||
	    !rs_memory_add_outside(uncopied, &attempt->outline, &none))
		return rs_fail_memory(err);
	/* Not opened anew: the descriptors are bound to the memory that was authorised. */
	child.memory = fcntl(attempt->fork->child.memory, F_DUPFD_CLOEXEC, 0);
	child.pagemap = fcntl(attempt->fork->child.pagemap, F_DUPFD_CLOEXEC, 0);
	if (child.memory < 0 || child.pagemap < 0)
		return rs_fail_os(err, errno, "cannot keep the memory of the snapshot's child");
	so_far.stops += rs_fork_stops_to_come(attempt->fork);
	attempt->handed_over = true;
	if (attempt->plan->keep_child(attempt->plan->keeper, &child, &so_far, err) < 0)
		return err->code;
	if (rs_fork_check_child(attempt->fork, &(struct rs_error){ 0 }) < 0)
		return rs_fail(err, RS_EEXPIRED,
			       "the snapshot's child was killed, perhaps since memory ran short; "
			       "free some, or leave out --snapshot fork");
	return RS_OK;
}

int rs_fork_read_child(struct attempt *attempt, const struct rs_capture_cost *so_far,
		       struct rs_error *err)
{
	RS_AUTO_FREE struct rs_memory outline = { 0 };
	int status = rs_outline_all(&attempt->fork->child, &attempt->inherited, false, NULL,
				    &outline, &attempt->image->notes, err);

	if (rs_fork_check_child(attempt->fork, err) < 0 || status < 0)
		return err->code;
	if (attempt->streamed && rs_fork_dies_in_a_stop(attempt->fork))
		rs_notes_remark(&attempt->image->notes, "snapshot-later-stop",
				"the pause leaves out a stop after this answer, in which the "
				"snapshot's child gives up its pages; a memory limit of twice the "
				"process's size would spare it");
	if (attempt->streamed)
		return stream_child(attempt, &outline, err);
	return attempt->plan->keep_child ? hand_child_over(attempt, &outline, *so_far, err)
					 : copy_child(attempt, &outline, err);
}
