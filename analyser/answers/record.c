/* The answer to RECORD. */
#include "analyser/analysis.h"
#include "libheap/runtimes/calls.h"
#include "librecord/write.h"

/* Has the image consult what an interpreter's calls are read from, so that a recording keeps it. */
static int consult_calls(struct rs_analysis *analysis, struct rs_error *err)
{
	struct rs_ranges *consulted = &analysis->subject.image->consulted;
	RS_CLEANUP(rs_probe_free)
	struct rs_probe probe = { .subject = &analysis->subject,
				  .reach = analysis->held ? RS_REACH_FETCH : RS_REACH_IMAGE };
	RS_CLEANUP(rs_calls_free) struct rs_calls calls = { 0 };
	struct rs_interpreter_site site;

	if (rs_interpreter_find(&probe, &site))
		rs_calls_list(&probe, &site, &calls);
	for (size_t i = 0; i < probe.pages.count; i++)
		probe.failed |= !rs_ranges_add(consulted, probe.pages.at[i]);
	rs_ranges_normalise(consulted);
	return probe.failed ? rs_fail_memory(err) : RS_OK;
}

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
	if (fd < 0 || (plan.only_roots && consult_calls(analysis, &answer->err) < 0) ||
	    rs_dotnet_prepare_recording(&analysis->dotnet, &analysis->subject, plan.only_roots,
					&answer->err) < 0)
		return answer->err.code;
	return rs_recording_write(&analysis->subject, &plan, &answer->summary.written_bytes,
				  &answer->err);
}
