/* The analyser's part in a capture that samples allocations: where to probe, and what that missed.
 */
#include "analyser/analysis.h"
#include "libheap/allocators/entries/entries.h"
#include "libheap/runtimes/runtimes.h"

/* From the analyser before the window to the one after it. */
union kept_coverage {
	struct rs_coverage coverage;
	struct rs_memo memo;
};

int rs_capture_ask_for_probes(struct rs_answer *answer)
{
	struct rs_subject *subject = &answer->analysis->subject;
	RS_AUTO_FREE struct rs_probe_points points = { 0 };
	union kept_coverage kept = { .memo = { { 0 } } };
	struct rs_error *err = &answer->err;
	uint32_t row;

	if (rs_subject_open_modules(subject, err) < 0)
		return err->code;
	const struct rs_module *interpreter = rs_find_interpreter(subject->modules, &row);
	int status = rs_entries_find(subject, interpreter, &points, &kept.coverage, err);

	if (status == RS_EUNSUPPORTED &&
	    rs_program_needs_no_malloc(&(struct rs_heap){ .subject = subject }))
		return rs_fail(
			err, RS_EUNSUPPORTED,
			"process %d (%s) cannot be sampled: no malloc was found, and its runtime "
			"has a heap of its own; use that runtime's profiler",
			subject->image->pid, subject->image->name);
	if (status < 0 ||
	    rs_link_send(answer->analysis->handover->link, RS_LINK_PROBES,
			 &(struct rs_link_probes){ points.at, points.count, &kept.memo, 1 },
			 err) < 0)
		return err->code;
	return RS_ASKED_FOR_ANOTHER;
}

int rs_capture_note_unwatched(struct rs_answer *answer)
{
	struct rs_analysis *analysis = answer->analysis;
	const union kept_coverage kept = { .memo = analysis->handover->memo };
	struct rs_notes *notes = &analysis->subject.image->notes;

	if (rs_analysis_read_heap(analysis, &answer->err) < 0)
		return answer->err.code;
	rs_entries_note_unwatched(&analysis->heap, kept.coverage, notes);
	rs_runtimes_note_unwatched(analysis->subject.modules, notes);
	return RS_OK;
}
