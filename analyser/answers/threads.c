/* The answer to THREADS. */
#include "analyser/thread_report.h"

int rs_answer_threads(struct rs_answer *answer, const struct rootscan_threads_opts *opts)
{
	RS_CLEANUP(rs_thread_report_free) struct rs_thread_report report = { 0 };
	uint64_t groups = opts->registers ? opts->registers : RS_GROUPS_GENERAL | RS_GROUPS_VECTOR;

	if (rs_thread_report_begin(&report, answer, opts->flags, groups) < 0 ||
	    (report.unwind && rs_thread_report_add_calls(&report) < 0))
		return answer->err.code;
	for (size_t i = 0; i < answer->analysis->subject.image->threads.count; i++)
		if (rs_thread_report_study(&report, i) < 0 || rs_thread_report_send(&report) < 0)
			return answer->err.code;
	return RS_OK;
}
