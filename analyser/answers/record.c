/* The answer to RECORD. */
#include "analyser/analysis.h"
#include "librecord/write.h"

int rs_answer_record(struct rs_answer *answer, const struct rootscan_record_opts *opts)
{
	struct rs_analysis *analysis = answer->analysis;
	const struct rootscan_summary *capture = &analysis->capture;
	RS_AUTO_CLOSE int fd = rs_answer_get_file(answer, RS_NEED_OUTPUT);
	struct rs_recording_plan plan = {
		.release = ROOTSCAN_VERSION,
		.fd = fd,
		.only_roots = opts->flags & ROOTSCAN_RECORDING_ONLY_ROOTS,
		.zstd_jobs = opts->flags & ROOTSCAN_RECORDING_ZSTD ? analysis->jobs : 0,
		.provenance = { capture->snapshot, capture->pause_us, capture->stops,
				capture->copied_bytes, capture->restarted_waits,
				capture->interrupted_waits },
		.progress = &analysis->progress,
		.notes = &answer->notes,
	};

	if (analysis->heap.unsettled_at != 0)
		rs_notes_append(&answer->notes, &analysis->heap.notes);
	if (fd < 0 || rs_dotnet_prepare_recording(&analysis->dotnet, &analysis->subject,
						  plan.only_roots, &answer->err) < 0)
		return answer->err.code;
	return rs_recording_write(&analysis->subject, &plan, &answer->summary.written_bytes,
				  &answer->err);
}
