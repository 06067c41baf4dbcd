#include "analyser/thread_report.h"

_Static_assert(sizeof(struct rs_register) == sizeof(struct rootscan_register) &&
		       offsetof(struct rs_register, value) ==
			       offsetof(struct rootscan_register, value),
	       "registers travel as they are");
_Static_assert((int)RS_GROUP_DEBUG == ROOTSCAN_REGISTERS_DEBUG &&
		       (int)RS_STACK_GIVEN == ROOTSCAN_STACK_GIVEN,
	       "so do these constants");

int rs_thread_report_begin(struct rs_thread_report *report, struct rs_answer *answer,
			   uint64_t ask_flags, uint64_t groups)
{
	const struct rs_threads *threads = &answer->analysis->subject.image->threads;

	report->answer = answer;
	report->groups = (uint32_t)groups;
	report->unwind = ask_flags & ROOTSCAN_ASK_FRAMES;
	for (size_t i = 0; (groups & RS_GROUP_DEBUG) && i < threads->count; i++)
		if (!threads->at[i].context.partial &&
		    !(threads->at[i].context.groups & RS_GROUP_DEBUG))
			return rs_fail(&answer->err, RS_EMISSING,
				       "the debug registers were not captured; capture with "
				       "ROOTSCAN_CAPTURE_DEBUG_REGISTERS");
	if (!report->unwind)
		return RS_OK;
	if (rs_subject_open_modules(&answer->analysis->subject, &answer->err) < 0)
		return answer->err.code;
	return rs_dotnet_know_frames(&answer->analysis->dotnet, &answer->analysis->subject,
				     &answer->err);
}

static void note_missing_calls(const struct rs_thread_report *report, bool is_known, bool lacking)
{
	struct rs_notes *notes = &report->answer->notes;
	const char *language = report->interpreter->language;

	if (!is_known)
		rs_notes_remark(notes, "calls-not-shown",
				"this %s is starting or ending, or is of a version that cannot be "
				"read, so only native frames are shown",
				language);
	else if (lacking)
		rs_notes_remark(notes, "calls-not-shown",
				"the %s calls of some threads were not captured; try again, with a "
				"--max-pause of a second or more",
				language);
}

int rs_thread_report_add_calls(struct rs_thread_report *report)
{
	struct rs_analysis *analysis = report->answer->analysis;
	RS_CLEANUP(rs_probe_free)
	struct rs_probe probe = { .subject = &analysis->subject,
				  .reach = analysis->held ? RS_REACH_FETCH : RS_REACH_IMAGE };
	struct rs_interpreter_site site;

	report->interpreter = rs_interpreter_find(&probe, &site);
	if (report->interpreter)
		rs_calls_list(&probe, &site, &report->calls);
	if (report->interpreter && (analysis->handover->may_hold_for & ROOTSCAN_CAPTURE_CALLS))
		note_missing_calls(report, site.version != 0 || probe.lacking, probe.lacking);
	return probe.failed ? rs_fail_memory(&report->answer->err) : RS_OK;
}

int rs_thread_report_study(struct rs_thread_report *report, size_t index)
{
	struct rs_analysis *analysis = report->answer->analysis;
	struct rs_error *err = &report->answer->err;

	report->thread = &analysis->subject.image->threads.at[index];
	/* Managed frames may lead to a fiber's end, and were unknown then. */
	if (index < analysis->stacks.count && !analysis->subject.managed)
		report->stacks = analysis->stacks.at[index];
	else if (rs_stacks_find(&analysis->subject, report->thread, &report->stacks, err) < 0)
		return err->code;
	if (!report->unwind)
		return RS_OK;
	if (!analysis->handover->eager_frames)
		return rs_subject_unwind(&analysis->subject, report->thread, &report->frames, err);

	const struct rs_frames *eager = &analysis->handover->eager_frames[index];

	report->frames.count = 0;
	report->frames.cut_short = eager->cut_short;
	for (size_t i = 0; i < eager->count; i++)
		if (!rs_array_push(&report->frames, eager->at[i]))
			return rs_fail_memory(err);
	return RS_OK;
}

static int send_thread(const struct rs_thread_report *report)
{
	const struct rs_thread *thread = report->thread;
	const struct rs_image *image = report->answer->analysis->subject.image;
	struct rs_register registers[RS_REGISTERS_MAX];
	struct rootscan_thread record = {
		.tid = thread->tid,
		.flags = (thread->main ? ROOTSCAN_THREAD_MAIN : 0U) |
			 (thread->context.partial ? ROOTSCAN_THREAD_NOT_STOPPED : 0U) |
			 (report->frames.cut_short ? ROOTSCAN_THREAD_FRAMES_CUT_SHORT : 0U),
		.name = thread->name,
		.pc = rs_pc(&thread->context),
		.sp = rs_sp(&thread->context),
		.registers = (const void *)registers,
		.register_count = rs_context_registers(&thread->context, &image->vector_layout,
						       report->groups, registers),
	};

	return rs_answer_put(report->answer, ROOTSCAN_RECORD_THREAD, &record);
}

static bool name_managed(const struct rs_thread_report *report, size_t index,
			 struct rs_managed_name *name)
{
	struct rs_managed_code *managed = report->answer->analysis->subject.managed;

	return managed && managed->name(managed, rs_frame_site(&report->frames.at[index]), name);
}

static struct rs_symbol symbol_of(const struct rs_thread_report *report, size_t index)
{
	struct rs_managed_name managed;
	struct rs_symbol symbol;

	if (rs_modules_symbol(report->answer->analysis->subject.modules,
			      rs_frame_site(&report->frames.at[index]), &symbol))
		return symbol;
	if (name_managed(report, index, &managed))
		return (struct rs_symbol){ .name = managed.function, .start = managed.start };
	return (struct rs_symbol){ .name = "", .start = report->frames.at[index].pc };
}

const char *rs_thread_report_function(const struct rs_thread_report *report, size_t frame)
{
	return symbol_of(report, frame).name;
}

static int send_frame(const struct rs_thread_report *report, size_t index)
{
	const struct rs_frame *frame = &report->frames.at[index];
	const struct rs_module *module =
		rs_modules_find(report->answer->analysis->subject.modules, rs_frame_site(frame));
	struct rs_symbol symbol = symbol_of(report, index);
	struct rootscan_frame record = { .tid = report->thread->tid,
					 .index = (uint32_t)index,
					 .pc = frame->pc,
					 .sp = frame->sp,
					 .function = symbol.name,
					 .function_offset = frame->pc - symbol.start,
					 .module = module ? module->path : "",
					 .module_offset = module ? frame->pc - module->bias : 0 };
	struct rs_managed_name managed;

	if (!module && name_managed(report, index, &managed) && managed.file[0] != '\0') {
		record.module = managed.file;
		record.module_offset = frame->pc - managed.file_base;
	}
	return rs_answer_put(report->answer, ROOTSCAN_RECORD_FRAME, &record);
}

static bool call_precedes(const void *item, uint64_t tid)
{
	return (uint64_t)((const struct rs_call *)item)->tid < tid;
}

/* Sends the calls from `*next` on that a frame runs. The last frame gets all that are left. */
static int send_calls(const struct rs_thread_report *report, size_t index, size_t *next)
{
	const struct rs_frame *frame = &report->frames.at[index];
	int status = RS_OK;

	for (; status == RS_OK && *next < report->calls.count; ++*next) {
		const struct rs_call *call = &report->calls.at[*next];
		struct rootscan_call record = { .tid = call->tid,
						.frame = (uint32_t)index,
						.language = report->interpreter->language,
						.function = call->function,
						.file = call->file,
						.line = call->line };

		if (call->tid != report->thread->tid ||
		    (index + 1 < report->frames.count &&
		     (frame[1].interrupted || call->anchor < frame->sp ||
		      call->anchor >= frame[1].sp)))
			break;
		status = rs_answer_put(report->answer, ROOTSCAN_RECORD_CALL, &record);
	}
	return status;
}

int rs_thread_report_send(const struct rs_thread_report *report)
{
	size_t call = rs_array_bisect(&report->calls, call_precedes, (uint64_t)report->thread->tid);
	int status = send_thread(report);

	for (size_t i = 0; status == RS_OK && i < report->stacks.count; i++) {
		const struct rs_stack *stack = &report->stacks.at[i];
		struct rootscan_stack record = { report->thread->tid, stack->kind,
						 stack->live.start, stack->live.end };

		status = rs_answer_put(report->answer, ROOTSCAN_RECORD_STACK, &record);
	}
	for (size_t i = 0; status == RS_OK && i < report->frames.count; i++) {
		status = send_frame(report, i);
		if (status == RS_OK)
			status = send_calls(report, i, &call);
	}
	return status;
}

void rs_thread_report_free(struct rs_thread_report *report)
{
	rs_array_free(&report->frames);
	rs_calls_free(&report->calls);
}
