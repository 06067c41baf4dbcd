#include "libthread/registers.h"

#include "libthread/tracing.h"

static void read_debug_registers(pid_t tid, struct rs_context *context)
{
	for (size_t i = 0; i < RS_COUNT(context->debug); i++)
		if (RS_DEBUG_REGISTERS >> i & 1)
			context->debug[i] = (uint64_t)rs_trace(
				PTRACE_PEEKUSER, tid, RS_DEBUG_REGISTERS_AT + i * RS_WORD, 0);
	context->groups |= RS_GROUP_DEBUG;
}

static void read_from_proc(const struct rs_target *target, struct rs_thread *thread)
{
	struct rs_proc_text text;

	rs_proc_read(&text, target->tasks, "%d/syscall", thread->tid);
	if (!rs_proc_parse_syscall(&text, &thread->context))
		thread->context = (struct rs_context){ .partial = 1 };
}

int rs_registers_capture(const struct rs_stop *stop, bool debug_registers, struct rs_image *image,
			 struct rs_arena *arena, struct rs_error *err)
{
	size_t size = rs_align_up(rs_max(image->vector_layout.useful_size, RS_VECTORS_LEAST), 8);

	for (size_t i = 0; i < stop->tracees.count; i++) {
		const struct rs_tracee *tracee = &stop->tracees.at[i];
		struct rs_thread thread = {
			.tid = tracee->tid,
			.main = tracee->tid == stop->target->pid,
			.context = { .groups = RS_GROUPS_GENERAL,
				     .general = tracee->registers.general },
		};
		uint8_t *area = rs_arena_take(arena, size);

		if (tracee->state == RS_TRACEE_SPARED)
			continue;
		if (!area)
			return rs_fail_memory(err);
		if (tracee->state != RS_TRACEE_STOPPED) {
			read_from_proc(stop->target, &thread);
			rs_notes_gap(
				&image->notes, "thread-not-stopped", thread.tid, 0,
				"a thread is in an uninterruptible wait and did not stop, so "
				"most of its registers are unknown; try again when it has left "
				"that wait");
		} else if (!rs_trace_vectors(thread.tid, (struct iovec){ area, size },
					     &thread.context)) {
			if (errno == ESRCH)
				return rs_stop_changed(stop, err);
			return rs_fail_os(err, errno, "cannot read the registers of thread %d",
					  thread.tid);
		} else if (debug_registers) {
			read_debug_registers(thread.tid, &thread.context);
		}
		if (!rs_array_push(&image->threads, thread))
			return rs_fail_memory(err);
	}
	return RS_OK;
}
