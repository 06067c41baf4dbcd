/* The answer to ROOTS with ROOTSCAN_ASK_PRECISE. */
#include "analyser/thread_report.h"

struct job {
	struct rs_answer *answer;
	const struct rootscan_roots_opts *opts;
	struct rs_thread_report report;
	size_t next;  /* of the runtime's roots */
	size_t frame; /* where the last root was */
};

static int check(struct rs_answer *answer, const struct rootscan_roots_opts *opts)
{
	const struct rs_analysis *analysis = answer->analysis;
	const struct rs_image *image = analysis->subject.image;

	if ((opts->flags & ROOTSCAN_ASK_ALL_SOURCES) || opts->scanner || opts->tag_mask ||
	    opts->tag_pattern || opts->cold_end_count || opts->stack_count)
		return rs_fail(&answer->err, RS_EINVAL,
			       "the runtime says what precise roots are; ask for no scanner, cold "
			       "end, further stack or further source");
	if (rs_clr_is_in(image) && !analysis->handover->open && !analysis->held &&
	    !image->all_memory && !(analysis->handover->may_hold_for & ROOTSCAN_CAPTURE_PRECISE))
		return rs_fail(&answer->err, RS_EMISSING,
			       "the runtime's tables were not captured; capture with "
			       "ROOTSCAN_CAPTURE_PRECISE");
	return rs_check_range_order(opts->targets, opts->target_count, &answer->err);
}

static bool is_wanted(const struct rootscan_roots_opts *opts, uint64_t value)
{
	for (size_t i = 0; i < opts->target_count; i++)
		if (value >= opts->targets[i].start && value < opts->targets[i].end)
			return true;
	return opts->target_count == 0;
}

/* Roots come frame by frame, so the search goes on from the last. */
static int32_t frame_of(struct job *job, const struct rs_clr_root *root)
{
	const struct rs_frames *frames = &job->report.frames;

	for (size_t i = 0; root->frame_sp != 0 && i < frames->count; i++) {
		size_t index = (job->frame + i) % frames->count;

		if (frames->at[index].sp == root->frame_sp) {
			job->frame = index;
			return (int32_t)index;
		}
	}
	return -1;
}

static int send_root(struct job *job, const struct rs_clr_root *root)
{
	static const enum rootscan_source sources[] = {
		[RS_CLR_IN_REGISTER] = ROOTSCAN_SOURCE_REGISTER,
		[RS_CLR_ON_STACK] = ROOTSCAN_SOURCE_STACK,
		[RS_CLR_IN_THREAD_DATA] = ROOTSCAN_SOURCE_TLS,
		[RS_CLR_IN_HANDLE] = ROOTSCAN_SOURCE_HANDLE,
		[RS_CLR_AWAITS_FINALIZER] = ROOTSCAN_SOURCE_FINALIZER,
		[RS_CLR_DEPENDENT] = ROOTSCAN_SOURCE_DEPENDENT,
		[RS_CLR_KEEPS_CODE] = ROOTSCAN_SOURCE_CODE,
	};
	struct rootscan_root record = {
		.tid = root->thread ? root->thread->tid : 0,
		.source = sources[root->source],
		.value = root->value,
		.slot = root->slot,
		.register_name = root->register_name,
		.lane = root->lane,
		.frame = frame_of(job, root),
		.function = root->method,
		.flags = (root->conservative ? ROOTSCAN_ROOT_CONSERVATIVE : ROOTSCAN_ROOT_PRECISE) |
			 (root->interior ? ROOTSCAN_ROOT_INTERIOR : 0U) |
			 (root->pinned ? ROOTSCAN_ROOT_PINNED : 0U),
		.object_type = root->type,
		.primary = root->primary,
	};

	job->answer->summary.roots++;
	job->answer->summary.conservative_roots += root->conservative;
	return rs_answer_put(job->answer, ROOTSCAN_RECORD_ROOT, &record);
}

static int send_roots_of(struct job *job, const struct rs_thread *thread)
{
	const struct rs_clr_roots *roots = &job->answer->analysis->dotnet.roots;

	for (; job->next < roots->count && roots->at[job->next].thread == thread; job->next++)
		if (is_wanted(job->opts, roots->at[job->next].value) &&
		    send_root(job, &roots->at[job->next]) < 0)
			return job->answer->err.code;
	return RS_OK;
}

static int send_all(struct job *job)
{
	const struct rs_threads *threads = &job->answer->analysis->subject.image->threads;
	const struct rootscan_roots_opts *opts = job->opts;

	if (rs_thread_report_begin(&job->report, job->answer, opts->flags,
				   opts->registers ? opts->registers : RS_GROUPS_GENERAL) < 0)
		return job->answer->err.code;
	for (size_t i = 0; i < threads->count; i++)
		if (rs_thread_report_study(&job->report, i) < 0 ||
		    rs_thread_report_send(&job->report) < 0 ||
		    send_roots_of(job, &threads->at[i]) < 0)
			return job->answer->err.code;
	return send_roots_of(job, NULL);
}

int rs_answer_precise_roots(struct rs_answer *answer, const struct rootscan_roots_opts *opts)
{
	struct rs_analysis *analysis = answer->analysis;
	const struct rs_clr_roots *roots = &analysis->dotnet.roots;
	struct job job = { .answer = answer, .opts = opts };

	if (check(answer, opts) < 0 ||
	    rs_dotnet_find_roots(&analysis->dotnet, &analysis->subject, &answer->err) < 0)
		return answer->err.code;
	int status = send_all(&job);

	rs_thread_report_free(&job.report);
	rs_notes_append(&answer->notes, &roots->notes);
	answer->summary.kernel = rs_kernel_best()->name;
	answer->summary.runtime = "coreclr";
	answer->summary.conservative_threads = roots->doubted_threads;
	return status;
}
