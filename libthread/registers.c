#include "libthread/registers.h"

#include <elf.h>
#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

static bool read_vector_state(pid_t tid, uint8_t *area, size_t size, struct rs_context *context)
{
	struct iovec into = { area, size };

	/* ENODEV: the CPU has no XSAVE, and so nothing beyond x87 and SSE. */
	if (ptrace(PTRACE_GETREGSET, tid, (uintptr_t)NT_X86_XSTATE, &into) < 0 &&
	    (errno != ENODEV || ptrace(PTRACE_GETREGSET, tid, (uintptr_t)NT_PRFPREG, &into) < 0))
		return false;
	context->xsave = area;
	context->xsave_size = (uint32_t)into.iov_len;
	context->groups |= RS_GROUPS_VECTOR;
	return true;
}

static void read_debug_registers(pid_t tid, struct rs_context *context)
{
	static const size_t existing[] = { 0, 1, 2, 3, 6, 7 };

	for (size_t i = 0; i < RS_COUNT(existing); i++) {
		size_t offset = offsetof(struct user, u_debugreg) + existing[i] * sizeof(uint64_t);

		context->debug[existing[i]] = (uint64_t)ptrace(PTRACE_PEEKUSER, tid, offset, NULL);
	}
	context->groups |= RS_GROUP_DEBUG;
}

static void read_from_proc(const struct rs_target *target, struct rs_thread *thread)
{
	struct rs_proc_text text;

	rs_proc_read(&text, target->tasks, "%d/syscall", thread->tid);
	if (!rs_proc_parse_syscall(&text, &thread->context))
		thread->context = (struct rs_context){ .partial = 1 };
}

int rs_registers_capture(const struct rs_stop *stop, bool debug_registers, struct rs_arena *arena,
			 struct rs_error *err)
{
	struct rs_image *image = arena->image;
	size_t size = rs_align_up(
		rs_max(image->xsave_layout.useful_size, sizeof(struct user_fpregs_struct)), 8);

	for (size_t i = 0; i < stop->tracees.count; i++) {
		const struct rs_tracee *tracee = &stop->tracees.at[i];
		struct rs_thread thread = {
			.tid = tracee->tid,
			.main = tracee->tid == stop->target->pid,
			.context = { .groups = RS_GROUPS_GENERAL, .general = tracee->registers },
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
		} else if (!read_vector_state(thread.tid, area, size, &thread.context)) {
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
