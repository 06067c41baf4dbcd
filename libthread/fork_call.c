#include "libthread/fork_call.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "libthread/fork_safety.h"
#include "libthread/fork_stubs.h"
#include "libthread/tracing.h"

#define UNMAP_PATIENCE_US RS_SECOND
#define NEVER UINT64_MAX

/* A stop's status, as waitid has it. */
enum {
	GONE = -1,
	LATE = -2,
	AT_OTHER_CALL = -3,
	/* Without the high bit, our death in such a stop would send the thread a SIGTRAP. */
	AT_CALL = SIGTRAP | 0x80,
	CLONED = SIGTRAP | PTRACE_EVENT_CLONE << 8
};

enum {
	OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE,
	RSEQ_SECTION_AT = 8,
	SOME_CHILD = 4321
};

/* There the kernel has yet to deliver signals and to restart an interrupted call. */
static bool is_at_rest(int status)
{
	return status >> 8 == PTRACE_EVENT_STOP;
}

static int await_stop(pid_t tid, uint64_t deadline_us)
{
	for (bool silent = false;; silent = !rs_trace_await_news(RS_MILLISECOND)) {
		siginfo_t info;

		if (rs_trace_peek(P_PID, tid, &info) < 0 || rs_trace_reap_if_dead(&info))
			return GONE;
		if (info.si_code == CLD_TRAPPED)
			return info.si_status;
		RS_AUTO_CLOSE int proc = silent ? rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc") : -1;

		/* The death of a main thread is not reported while other threads live. */
		if (proc >= 0 && rs_proc_state_is_dead(rs_proc_thread_state(proc, tid)))
			return GONE;
		if (rs_now_us() > deadline_us)
			return LATE;
	}
}

/* Lets the kernel finish what the thread is doing there, and runs none of its code. */
static int bring_to_rest(pid_t tid, int signal)
{
	rs_trace(PTRACE_INTERRUPT, tid, 0, 0);
	return rs_trace(PTRACE_CONT, tid, 0, (uintptr_t)signal) < 0 ? GONE : await_stop(tid, NEVER);
}

static bool set_registers(pid_t tid, struct rs_context registers)
{
	return rs_trace(PTRACE_SETREGS, tid, 0, (uintptr_t)&registers.general) == 0;
}

static bool set_blocked(pid_t tid, uint64_t blocked)
{
	return rs_trace(PTRACE_SETSIGMASK, tid, sizeof blocked, (uintptr_t)&blocked) == 0;
}

/* Through ptrace, which unlike process_vm_writev cannot reach a program that took the id over. */
static bool replace_words(pid_t tid, const struct rs_sigframes *place, const uint64_t *from,
			  const uint64_t *to)
{
	for (size_t i = 0; i < place->size / RS_WORD; i++)
		if (from[i] != to[i] &&
		    rs_trace(PTRACE_POKEDATA, tid, place->address + i * RS_WORD, to[i]) < 0)
			return false;
	return true;
}

/* The kernel would abort a restartable sequence that the thread is in, but forgets that once the
 * thread has run elsewhere. */
static bool abort_sequence(const struct rs_space *space, pid_t tid, struct rs_context *registers)
{
	struct {
		uint64_t area, rest[2];
	} registered = { 0 };
	struct {
		uint64_t version_and_flags, start, length, abort;
	} section;
	uint64_t address = 0;

	if (rs_call_number(registers) >= 0) /* a sequence makes no system call */
		return true;
	if (rs_trace(RS_PTRACE_GET_RSEQ, tid, sizeof registered, (uintptr_t)&registered) < 0 ||
	    (registered.area != 0 && rs_space_read(space, registered.area + RSEQ_SECTION_AT,
						   &address, sizeof address) != sizeof address) ||
	    (address != 0 &&
	     rs_space_read(space, address, &section, sizeof section) != sizeof section))
		return false;
	if (address != 0 && rs_pc(registers) - section.start < section.length)
		rs_set_pc(registers, section.abort);
	return true;
}

static int read_state(struct rs_fork_call *call, pid_t tid, struct rs_error *err)
{
	struct rs_thread_state *state = &call->state;
	struct iovec vectors = { state->vectors, sizeof state->vectors };

	if (!rs_trace_registers(tid, &state->registers) ||
	    rs_trace(PTRACE_GETSIGMASK, tid, sizeof state->blocked, (uintptr_t)&state->blocked) < 0)
		return rs_stop_changed(call->stop, err);
	if (rs_trace(PTRACE_GETREGSET, tid, RS_NT_VECTORS, (uintptr_t)&vectors) < 0 ||
	    vectors.iov_len == sizeof state->vectors)
		return rs_fork_object(err, "this processor's vector state is of an unknown form");
	state->vectors_size = vectors.iov_len;
	if (!rs_can_enter_sigframe(&state->registers))
		return rs_fork_object(err, "the process single-steps itself, or runs 32-bit code");
	if (!abort_sequence(call->space, tid, &state->registers))
		return rs_fork_object(err, "each thread may be in a restartable sequence");
	return RS_OK;
}

/* The registers for each call that we set up. */
struct script {
	struct rs_context wanted;
	struct rs_context harmless;
	struct rs_context close_all; /* in a child */
};

static struct script script_of(const struct rs_fork_call *call, struct rs_context own)
{
	/* No exit signal, so neither SIGCHLD nor a plain wait tells of the child. */
	const uint64_t to_clone[4] = { CLONE_FILES, call->frames.exit_sp };
	const uint64_t to_reap[4] = { (uint64_t)call->to_reap, 0, __WCLONE | WNOHANG };
	/* It shares the process's table, which it would keep open past an exit or an exec. */
	const uint64_t to_close[4] = { 0, UINT32_MAX, CLOSE_RANGE_UNSHARE };
	const uint64_t *arguments = call->unforked ? to_clone : to_reap;
	uint64_t sp = call->frames.back_sp;

	return (struct script){
		rs_registers_for_call(own, &call->stubs, sp, call->unforked ? SYS_clone : SYS_wait4,
				      arguments),
		rs_registers_for_call(own, &call->stubs, sp, SYS_getpid, arguments),
		rs_registers_for_call(own, &call->stubs, 0, SYS_close_range, to_close),
	};
}

static struct rs_fork_calls calls_of(const struct rs_fork_call *call, struct rs_context own)
{
	const struct script script = script_of(call, own);
	const struct rs_context exit = rs_registers_for_exit(own, &call->stubs);
	struct rs_fork_calls calls = { .count = 0 };

	calls.at[calls.count++] = rs_filtered_call(&script.wanted);
	/* Should we die: the same after either call, and in a child. */
	calls.at[calls.count++] = rs_filtered_sigreturn(&script.wanted, &call->stubs);
	calls.at[calls.count++] = rs_filtered_call(&script.harmless);
	if (call->unforked) {
		calls.at[calls.count++] = rs_filtered_call(&script.close_all);
		calls.at[calls.count++] = rs_filtered_call(&exit);
		/* No child that could not be reaped. Its id is not known yet, so that stop judges
		 * again. */
		const struct rs_context reap = rs_registers_for_call(
			own, &call->stubs, 0, SYS_wait4,
			(const uint64_t[4]){ SOME_CHILD, 0, __WCLONE | WNOHANG });

		calls.at[calls.count++] = rs_filtered_call(&reap);
	}
	return calls;
}

int rs_fork_call_trial(void *context, const struct rs_space *space,
		       const struct rs_context *registers, const struct rs_filters *filters,
		       struct rs_error *err)
{
	struct rs_fork_call *call = context;

	/* About where they will be. */
	call->frames.exit_sp = call->frames.back_sp = rs_sp(registers) - RS_SIGFRAMES_MOST;
	if (rs_fork_find_stubs(&call->stubs, space, err) < 0)
		return err->code;
	const struct rs_fork_calls calls = calls_of(call, *registers);

	if (rs_fork_filters_allow(filters, &calls, err) < 0) {
		call->refusals++;
		return err->code;
	}
	return rs_fork_check_stack(space, registers, rs_sp(registers), err);
}

static int try_thread(struct rs_fork_call *call, struct rs_tracee *thread, struct rs_error *err)
{
	RS_AUTO_CLOSE int dir =
		rs_proc_open(call->stop->target->tasks, O_DIRECTORY, "%d", thread->tid);
	struct rs_sigframes *frames = &call->frames;
	struct rs_proc_text status;

	if (read_state(call, thread->tid, err) < 0)
		return err->code;
	rs_sigframes_build(frames, &call->state, &call->stubs);
	rs_proc_read(&status, dir, "status");
	const struct rs_fork_calls calls = calls_of(call, call->state.registers);

	if (rs_fork_check_stack(call->space, &call->state.registers, frames->address, err) < 0 ||
	    rs_fork_check_thread(&status, thread->tid, err) < 0 ||
	    rs_fork_filters_check(&call->filters, thread->tid, &status, &calls, err) < 0 ||
	    (call->unforked && rs_fork_check_namespaces(dir, err) < 0))
		return err->code;
	if (call->unforked && (rs_ranges_hold(call->unforked, frames->address) ||
			       rs_ranges_hold(call->unforked, call->stubs.call) ||
			       rs_ranges_hold(call->unforked, call->stubs.sigreturn)))
		return rs_fork_object(err, "a child would lack the stack or the code for its exit");
	if (rs_space_read(call->space, frames->address, call->stack, frames->size) != frames->size)
		return rs_fork_object(err, "no thread has room on its stack");
	call->thread = thread;
	return RS_OK;
}

/* Lower is better. A thread that waits is not missed, and our death would cost some an EINTR. */
static int rank(const struct rs_tracee *thread)
{
	if (!is_at_rest(thread->status))
		return 2;
	return rs_call_number(&thread->registers) < 0 || rs_needs_restart_block(&thread->registers);
}

/* Any thread can give a filter to all others, until the very moment of our call. One that is stuck
 * will stop before it makes another system call. Our death frees them all at once, which leaves
 * .assume.no-filter-at-death. */
static int check_none_adds_filter(const struct rs_stop *stop, struct rs_error *err)
{
	if (stop->selected.count > 0 || stop->spared.count > 0)
		return rs_fork_object(err,
				      "a thread that keeps running could add a seccomp filter; "
				      "have all threads stopped");
	for (const struct rs_tracee *thread = stop->tracees.at;
	     thread < rs_array_end(&stop->tracees); thread++) {
		struct rs_proc_text text;
		struct rs_context stuck;

		if (thread->state != RS_TRACEE_STUCK)
			continue;
		rs_proc_read(&text, stop->target->tasks, "%d/syscall", thread->tid);
		if (!rs_proc_parse_syscall(&text, &stuck) || rs_call_number(&stuck) == SYS_seccomp)
			return rs_fork_object(err, "a thread may be adding a seccomp filter");
	}
	return RS_OK;
}

int rs_fork_choose_thread(struct rs_fork_call *call, struct rs_error *err)
{
	const struct rs_tracees *threads = &call->stop->tracees;
	int status = rs_fork_object(err, "the threads that were fit have ended; try again");

	if (check_none_adds_filter(call->stop, err) < 0)
		return err->code;

	for (int wanted = 0; wanted <= 2; wanted++) {
		for (struct rs_tracee *thread = threads->at;
		     status == RS_EUNSUPPORTED && thread < rs_array_end(threads); thread++) {
			if (thread->state != RS_TRACEE_STOPPED || rank(thread) != wanted ||
			    !rs_fork_filters_cover(&call->filters, thread->tid))
				continue;
			if (!is_at_rest(thread->status)) {
				thread->status = bring_to_rest(thread->tid, thread->signal);
				thread->signal = thread->status >> 8 == 0 ? thread->status : 0;
				if (!rs_trace_registers(thread->tid, &thread->registers))
					return rs_stop_changed(call->stop, err);
			}
			if (is_at_rest(thread->status))
				status = try_thread(call, thread, err);
		}
	}
	return status;
}

/* Runs to the next stop at a system call. Of signals, only SIGSTOP can come, and is passed on. */
static int run_to_call(pid_t tid, uint64_t deadline_us, pid_t *child)
{
	for (int status = 0;;) {
		unsigned long born = 0;

		if (rs_trace(PTRACE_SYSCALL, tid, 0, status == SIGSTOP ? SIGSTOP : 0) < 0)
			return GONE;
		status = await_stop(tid, deadline_us);
		if (status == CLONED && rs_trace(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&born) == 0)
			*child = (pid_t)born;
		else if (status != SIGSTOP && !is_at_rest(status))
			return status;
	}
}

/* From the entry of a system call to its exit. Whoever can write to the stub's file may have put
 * other code there. That must not get to execute a set-uid program, whose registers we then set.
 * A harmless call takes its place: to a filter, one that is skipped has the number -1. */
static int finish_call(pid_t tid, const struct rs_context *wanted,
		       const struct rs_context *harmless, uint64_t deadline_us, pid_t *child)
{
	struct rs_context now;
	bool ours = rs_trace_registers(tid, &now) && rs_registers_enter_call(&now, wanted);

	if (!ours && !set_registers(tid, rs_registers_at_entry(*harmless)))
		return GONE;
	int status = run_to_call(tid, deadline_us, child);

	return status == AT_CALL && !ours ? AT_OTHER_CALL : status;
}

/* Gives AT_CALL if the call was made. Either way, the thread is stopped unless it is GONE. */
static int run_call(struct rs_fork_call *call, const struct script *script)
{
	pid_t tid = call->thread->tid;
	struct rs_context after;
	int status = run_to_call(tid, rs_now_us() + call->stop->max_pause_us / 4, &call->child);

	if (status == LATE) { /* frozen, or starved of CPU */
		rs_trace(PTRACE_INTERRUPT, tid, 0, 0);
		status = await_stop(tid, NEVER);
	}
	if (status == AT_CALL)
		status = finish_call(tid, &script->wanted, &script->harmless, NEVER, &call->child);
	if (status != AT_CALL && status != AT_OTHER_CALL)
		return status;
	call->thread->status = bring_to_rest(tid, 0);
	if (!rs_trace_registers(tid, &after))
		return GONE;
	call->result = rs_call_result(&after);
	return status;
}

int rs_fork_call(struct rs_fork_call *call, struct rs_error *err)
{
	const struct rs_context *own = &call->state.registers;
	const struct rs_sigframes *frames = &call->frames;
	const struct script script = script_of(call, *own);
	pid_t tid = call->thread->tid;
	int status = LATE;

	/* Signals are blocked only once the frame can unblock them, and the call is set up only
	 * once they are blocked: no handler may run in a child. So a harmless call stands in
	 * between. */
	bool armed = rs_trace(PTRACE_SETOPTIONS, tid, 0, OPTIONS) == 0 &&
		     replace_words(tid, frames, call->stack, frames->words) &&
		     set_registers(tid, script.harmless);

	if (armed && set_blocked(tid, UINT64_MAX) && set_registers(tid, script.wanted))
		status = run_call(call, &script);
	if (status == SIGSTOP)
		call->thread->signal = SIGSTOP;
	/* The same backwards. Should a step fail, the frame stays and does the rest. */
	if (status == GONE || (armed && !set_registers(tid, script.harmless)) ||
	    !set_blocked(tid, call->state.blocked) || !set_registers(tid, *own))
		return rs_stop_changed(call->stop, err);
	rs_set_pc(&call->thread->registers, rs_pc(own));
	replace_words(tid, frames, frames->words, call->stack);
	if (status == AT_OTHER_CALL)
		return rs_fork_object(err, "the code that a fork borrows was changed meanwhile");
	return status == AT_CALL ? RS_OK
				 : rs_fork_object(err, "the process did not get to run in time; "
						       "it may be frozen");
}

/* True if the call gave 0. */
static bool call_in_child(struct rs_fork_call *call, const struct rs_context *wanted,
			  uint64_t deadline_us)
{
	const struct script script = script_of(call, call->state.registers);
	struct rs_context after;
	pid_t child = call->child;

	if (!set_registers(child, *wanted) ||
	    run_to_call(child, deadline_us, &call->child) != AT_CALL ||
	    finish_call(child, wanted, &script.harmless, deadline_us, &call->child) != AT_CALL)
		return false;
	/* Collected, so that it hides no other tracee's news from rs_stop_reap_killed(). */
	waitid(P_PID, (id_t)child, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | (int)__WCLONE);
	return rs_trace_registers(child, &after) && rs_call_result(&after) == 0;
}

int rs_fork_adopt_child(struct rs_fork_call *call, struct rs_error *err)
{
	const struct script script = script_of(call, call->state.registers);
	uint64_t deadline_us = rs_now_us() + call->stop->max_pause_us / 4;
	pid_t child = call->child;

	/* Held at its exit, a victim of the OOM killer keeps that from taking a second one while a
	 * read of ours still has the pages. */
	if (await_stop(child, deadline_us) < 0 ||
	    rs_trace(PTRACE_SETOPTIONS, child, 0,
		     OPTIONS | PTRACE_O_EXITKILL | PTRACE_O_TRACEEXIT) < 0 ||
	    !replace_words(child, &call->frames, call->frames.words, call->stack) ||
	    !call_in_child(call, &script.close_all, deadline_us))
		return rs_fork_object(err, "the child was killed, or did not get to run");
	return RS_OK;
}

int rs_fork_unmap_in_child(struct rs_fork_call *call, const struct rs_mapping *mapping,
			   struct rs_error *err)
{
	const struct rs_context unmap = rs_registers_for_call(
		call->state.registers, &call->stubs, 0, SYS_munmap,
		(const uint64_t[4]){ mapping->range.start, rs_range_size(mapping->range) });

	if (rs_fork_filters_check_child(&call->filters, call->thread->tid, rs_filtered_call(&unmap),
					err) < 0)
		return err->code;
	return call_in_child(call, &unmap, rs_now_us() + UNMAP_PATIENCE_US)
		       ? RS_OK
		       : rs_fork_object(err, "the child could not let go of %.200s", mapping->name);
}
