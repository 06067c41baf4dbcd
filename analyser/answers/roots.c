/* The answer to ROOTS. */
#include <inttypes.h>

#include "analyser/thread_report.h"
#include "libscan/roots.h"
#include "libscan/slots.h"
#include "libscan/tcb.h"
#include "libscan/thread_lists.h"

_Static_assert((int)RS_SCHEME_TAGGED_OR_ZERO == ROOTSCAN_SCAN_TAGGED_OR_ZERO,
	       "schemes travel as they are");

struct job {
	struct rs_answer *answer;
	const struct rootscan_roots_opts *opts;
	struct rs_thread_report report;
	struct rs_slot_map slots;
	const struct rs_sources *sources; /* if all were asked for */
	struct rs_ranges targets;
	struct rs_ranges scanned; /* of this thread's stacks */
	struct rs_ranges fresh;
	struct rs_area_scanner scanner;
	struct rs_root_scan scan;
	pid_t owner; /* of what is being scanned, or 0 */
	enum rootscan_source source;
};

static void free_job(struct job *job)
{
	rs_thread_report_free(&job->report);
	rs_slot_map_free(&job->slots);
	rs_ranges_free(&job->targets);
	rs_ranges_free(&job->scanned);
	rs_ranges_free(&job->fresh);
}

void rs_root_name_global(struct rs_modules *modules, struct rootscan_root *root)
{
	const struct rs_module *module = rs_modules_find(modules, root->slot);
	struct rs_symbol symbol;

	if (!module)
		return;
	if (!rs_modules_symbol(modules, root->slot, &symbol))
		symbol = (struct rs_symbol){ .name = "", .start = module->bias };
	root->module = module->path;
	root->symbol = symbol.name;
	root->offset = root->slot - symbol.start;
}

static int send_root(void *context, const struct rs_root *root)
{
	struct job *job = context;
	struct rootscan_root record = { .tid = job->owner,
					.source = job->source,
					.value = root->value,
					.slot = root->slot,
					.register_name = root->register_name,
					.lane = root->lane,
					.frame = -1 };

	if (job->source == ROOTSCAN_SOURCE_GLOBAL)
		rs_root_name_global(job->answer->analysis->subject.modules, &record);
	if (job->source <= ROOTSCAN_SOURCE_STACK && job->owner != 0 &&
	    job->report.frames.count > 0) {
		const struct rs_slot_owner *slot = rs_slot_map_find(&job->slots, root->slot);

		if (job->source == ROOTSCAN_SOURCE_REGISTER) {
			record.frame = 0;
		} else if (slot) {
			record.frame = slot->frame;
			record.register_name = slot->saved_register;
		}
	}
	if (record.frame >= 0)
		record.function = rs_thread_report_function(&job->report, (size_t)record.frame);
	job->answer->summary.roots++;
	return rs_answer_put(job->answer, ROOTSCAN_RECORD_ROOT, &record);
}

static int prepare(struct job *job)
{
	const struct rootscan_roots_opts *opts = job->opts;
	const struct rs_image *image = job->answer->analysis->subject.image;
	struct rs_tagging tagging = { (enum rs_scheme)opts->scanner, opts->tag_mask,
				      opts->tag_pattern };
	struct rs_error *err = &job->answer->err;

	if (rs_check_range_order(opts->targets, opts->target_count, err) < 0 ||
	    rs_check_range_order(opts->stacks, opts->stack_count, err) < 0)
		return err->code;
	for (size_t i = 0; i < opts->target_count; i++)
		if (!rs_ranges_add(&job->targets, (struct rs_range){ opts->targets[i].start,
								     opts->targets[i].end }))
			return rs_fail_memory(err);
	if (opts->target_count == 0 && !rs_writable_ranges(&image->mappings, &job->targets))
		return rs_fail_memory(err);
	rs_ranges_normalise(&job->targets);
	if (opts->flags & ROOTSCAN_ASK_ALL_SOURCES) {
		const struct rs_analysis *analysis = job->answer->analysis;

		if (rs_answer_need_sources(job->answer) < 0)
			return err->code;
		job->sources = &analysis->sources;
		if (analysis->heap.unreadable.code != RS_OK)
			rs_notes_remark(&job->answer->notes, "heap-unread",
					"the allocator is unknown, so its memory counts among the "
					"mappings");
	}
	if (rs_area_scanner_init(&job->scanner, tagging, &job->targets, err) < 0)
		return err->code;
	for (size_t i = 0; i < opts->cold_end_count; i++)
		if (opts->cold_ends[i].tid > INT32_MAX ||
		    !rs_image_thread(image, (pid_t)opts->cold_ends[i].tid))
			rs_notes_remark(&job->answer->notes, "cold-end-unused",
					"a cold end was given for thread %" PRIu64
					", which was not captured",
					opts->cold_ends[i].tid);
	job->scan =
		(struct rs_root_scan){ image, &job->scanner, send_root, job, &job->answer->notes };
	job->answer->summary.kernel = job->scanner.kernel->name;
	return rs_thread_report_begin(&job->report, job->answer, opts->flags,
				      opts->registers ? opts->registers : RS_GROUPS_GENERAL);
}

/* Applies what the caller knows about the thread's stacks. */
static int narrow_stacks(struct job *job)
{
	const struct rootscan_roots_opts *opts = job->opts;
	struct rs_stacks *stacks = &job->report.stacks;
	pid_t tid = job->report.thread->tid;

	for (size_t i = 0; i < opts->stack_count; i++)
		rs_stacks_bound_fiber(
			stacks, (struct rs_range){ opts->stacks[i].start, opts->stacks[i].end });
	for (size_t i = 0; i < opts->cold_end_count; i++)
		if (opts->cold_ends[i].tid == (uint64_t)tid &&
		    !rs_stacks_limit(stacks, opts->cold_ends[i].address))
			return rs_fail(&job->answer->err, RS_EINVAL,
				       "the cold end 0x%" PRIx64
				       " is on no stack of thread %d; give "
				       "the address of a variable in its outermost frame",
				       opts->cold_ends[i].address, tid);
	for (size_t i = 0; i < stacks->count; i++)
		if (stacks->at[i].capped)
			rs_notes_remark(
				&job->answer->notes, "fiber-end-unknown",
				"thread %d runs on a fiber whose cold end is unknown, so the "
				"8 MiB above its stack pointer were scanned; give the cold end",
				tid);
	return RS_OK;
}

static int scan_stack(struct job *job, struct rs_range live)
{
	job->fresh.count = 0;
	if (!rs_ranges_add_outside(&job->fresh, live, &job->scanned) ||
	    !rs_ranges_add(&job->scanned, live))
		return rs_fail_memory(&job->answer->err);
	rs_ranges_normalise(&job->scanned);
	for (size_t i = 0; i < job->fresh.count; i++)
		if (rs_scan_memory(&job->scan, job->fresh.at[i], job->owner) < 0)
			return job->answer->err.code;
	return RS_OK;
}

static int scan_thread(struct job *job, size_t index)
{
	struct rs_thread_report *report = &job->report;

	if (rs_thread_report_study(report, index) < 0 || narrow_stacks(job) < 0 ||
	    rs_thread_report_send(report) < 0)
		return job->answer->err.code;
	if (!rs_slot_map_build(&job->slots, &report->frames, &report->stacks))
		return rs_fail_memory(&job->answer->err);
	job->owner = report->thread->tid;
	job->source = ROOTSCAN_SOURCE_REGISTER;
	int status = rs_scan_registers(&job->scan, report->thread);

	job->source = ROOTSCAN_SOURCE_STACK;
	job->scanned.count = 0;
	/* Static TLS, at the cold end of a thread's stack, then comes under its own name. */
	for (size_t i = 0; job->sources && i < report->stacks.count; i++) {
		struct rs_range *live = &report->stacks.at[i].live;

		for (const struct rs_source *last;
		     (last = rs_sources_at(job->sources, live->end - 1)) &&
		     (last->kind == RS_SOURCE_TLS || last->kind == RS_SOURCE_KEY);)
			live->end = last->range.start;
	}
	for (size_t i = 0; status >= 0 && i < report->stacks.count; i++)
		status = scan_stack(job, report->stacks.at[i].live);
	return status;
}

static int scan_given_stack(struct job *job, struct rootscan_range given)
{
	struct rootscan_stack record = { 0, ROOTSCAN_STACK_GIVEN, given.start, given.end };

	job->owner = 0;
	job->source = ROOTSCAN_SOURCE_STACK;
	if (job->answer->analysis->held)
		rs_image_fetch(job->answer->analysis->subject.image,
			       (struct rs_range){ given.start, given.end });
	if (rs_answer_put(job->answer, ROOTSCAN_RECORD_STACK, &record) < 0)
		return job->answer->err.code;
	return rs_scan_memory(&job->scan, (struct rs_range){ given.start, given.end }, 0);
}

static int scan_other_sources(struct job *job)
{
	int status = RS_OK;

	job->scan.notes = NULL; /* finding the sources has noted what matters */
	for (size_t i = 0; status >= 0 && i < job->sources->list.count; i++) {
		const struct rs_source *source = &job->sources->list.at[i];

		job->owner = source->tid;
		job->source = (enum rootscan_source)source->kind;
		if (source->kind != RS_SOURCE_STACK)
			status = rs_scan_memory(&job->scan, source->range, source->tid);
	}
	return status;
}

/* What is on its way from one thread to another: a result before the join, and an argument before
 * the start. */
static int scan_handed_over(struct job *job)
{
	struct rs_image *image = job->answer->analysis->subject.image;
	RS_CLEANUP(rs_listed_free) struct rs_listed absent = { 0 };
	int status = rs_list_absent_threads(image, RS_REACH_IMAGE, &absent)
			     ? RS_OK
			     : rs_fail_memory(&job->answer->err);

	job->owner = 0;
	job->source = ROOTSCAN_SOURCE_TLS;
	for (size_t i = 0; status >= 0 && i < absent.count; i++) {
		struct rs_life life = rs_tcb_life(&image->memory, absent.at[i]);

		if (life.fate == RS_FATE_ENDED || life.fate == RS_FATE_UNSTARTED)
			status = rs_scan_memory(
				&job->scan,
				life.fate == RS_FATE_ENDED ? life.result : life.argument, 0);
	}
	return status;
}

int rs_answer_roots(struct rs_answer *answer, const struct rootscan_roots_opts *opts)
{
	if (opts->flags & ROOTSCAN_ASK_PRECISE)
		return rs_answer_precise_roots(answer, opts);
	RS_CLEANUP(free_job) struct job job = { .answer = answer, .opts = opts };
	int status = prepare(&job);

	for (size_t i = 0; status >= 0 && i < answer->analysis->subject.image->threads.count; i++)
		status = scan_thread(&job, i);
	for (size_t i = 0; status >= 0 && i < opts->stack_count; i++)
		status = scan_given_stack(&job, opts->stacks[i]);
	if (status < 0)
		return status;
	if (job.sources)
		return scan_other_sources(&job);
	return answer->analysis->some_threads ? RS_OK : scan_handed_over(&job);
}
