#include "libthread/stop.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "libthread/tracing.h"
#include "libthread/waits.h"

#define POLL_US RS_MILLISECOND
/* How long everyone else stays stopped for a thread in an uninterruptible wait. */
#define PATIENCE_US (50 * RS_MILLISECOND)

int rs_stop_changed(const struct rs_stop *stop, struct rs_error *err)
{
	return rs_fail(err, RS_EAGAIN,
		       "process %d (%s) kept replacing its program or all its threads while being "
		       "stopped; try again once it has started",
		       stop->target->known_as, stop->target->name);
}

int rs_stop_reserve(struct rs_stop *stop, size_t threads, struct rs_error *err)
{
	if (!rs_array_reserve(&stop->tracees, threads) || !rs_array_reserve(&stop->listed, threads))
		return rs_fail_memory(err);
	explicit_bzero(stop->tracees.at, threads * sizeof *stop->tracees.at);
	return RS_OK;
}

int rs_stop_check_time(const struct rs_stop *stop, struct rs_error *err)
{
	if (stop->began_us == 0 || rs_now_us() - stop->began_us < stop->max_pause_us)
		return RS_OK;
	return rs_fail(err, RS_ELIMIT,
		       "capturing process %d (%s) reached the pause limit of %.3g ms, so it was "
		       "resumed; raise --max-pause",
		       stop->target->known_as, stop->target->name,
		       (double)stop->max_pause_us / 1e3);
}

/* This goes by the target's PID, so it counts only if the target is then found to be there still.
 * A right to signal is checked only once the thread is found. */
static bool is_thread_of_target(const struct rs_stop *stop, pid_t tid)
{
	return tgkill(stop->target->pid, tid, 0) == 0 || errno != ESRCH;
}

static int seize(struct rs_stop *stop, pid_t tid, struct rs_error *err)
{
	/* Threads born from now on start out stopped, so that a relay of them cannot outrun us. */
	uintptr_t options = stop->selected.count == 0 ? PTRACE_O_TRACECLONE : 0;

	if (!rs_array_reserve(&stop->tracees, stop->tracees.count + 1))
		return rs_fail_memory(err);
	if (rs_trace(PTRACE_SEIZE, tid, 0, options) == 0) {
		/* The id may have passed to another process since we listed it. */
		if (!is_thread_of_target(stop, tid))
			return rs_stop_changed(stop, err);
	} else if (errno == ESRCH) {
		return RS_OK;
	} else if (errno != EPERM) {
		return rs_fail_os(err, errno, "cannot trace thread %d", tid);
	} else {
		siginfo_t info;

		/* EPERM also stands for a thread that was born ours, and for a dead one. A main
		 * thread that died in our hands is both, and stays so. */
		bool ours = rs_trace_peek(P_PID, tid, &info) == 0;

		if ((!ours || tid == stop->target->pid) &&
		    rs_proc_state_is_dead(rs_proc_thread_state(stop->target->tasks, tid)))
			return RS_OK;
		if (!ours)
			return rs_target_refused(stop->target, tid, err);
	}
	stop->tracees.at[stop->tracees.count++] = (struct rs_tracee){ .tid = tid };
	return RS_OK;
}

static int list(struct rs_stop *stop, struct rs_error *err)
{
	if (stop->selected.count > 0) {
		stop->listed.count = 0;
		for (size_t i = 0; i < stop->selected.count; i++)
			if (is_thread_of_target(stop, stop->selected.at[i]) &&
			    !rs_array_push(&stop->listed, stop->selected.at[i]))
				return rs_fail_memory(err);
		return RS_OK;
	}
	int status = rs_proc_list_threads(stop->target->tasks, &stop->listed);

	if (status == -ENOMEM)
		return rs_fail_memory(err);
	return status < 0 ? rs_target_ended(stop->target, err) : RS_OK;
}

/* The first `count` tracees must be sorted. */
static bool is_among_tracees(const struct rs_stop *stop, size_t count, pid_t tid)
{
	return count > 0 &&
	       bsearch(&tid, stop->tracees.at, count, sizeof *stop->tracees.at, rs_tid_compare);
}

static bool is_spared(const struct rs_stop *stop, pid_t tid)
{
	return stop->spared.count > 0 &&
	       bsearch(&tid, stop->spared.at, stop->spared.count, sizeof tid, rs_tid_compare);
}

static int seize_new(struct rs_stop *stop, struct rs_error *err)
{
	size_t known = stop->tracees.count;
	int status = list(stop, err);

	rs_array_sort(&stop->tracees, rs_tid_compare);
	for (size_t i = 0; status == RS_OK && i < stop->listed.count; i++)
		if (!is_among_tracees(stop, known, stop->listed.at[i]) &&
		    !is_spared(stop, stop->listed.at[i]))
			status = seize(stop, stop->listed.at[i], err);
	if (status == RS_OK && rs_proc_count_threads(stop->target->tasks) == 0)
		return rs_target_ended(stop->target, err);
	return status;
}

/* Done as soon as a thread has stopped, so that the wait survives our death too. */
static void hide_interruption(struct rs_stop *stop, const struct rs_tracee *tracee)
{
	enum rs_wait wait = rs_wait_interrupted(&tracee->registers);

	if (rs_wait_restart(tracee->tid, wait, stop->restart_timed_waits))
		stop->restarted_waits++;
	else if (wait != RS_WAIT_NONE ||
		 (stop->ends_timed_waits && rs_wait_end(tracee->tid, &tracee->registers)))
		stop->interrupted_waits++;
}

bool rs_tracee_in_job_control(const struct rs_tracee *tracee)
{
	return tracee->status >> 8 == PTRACE_EVENT_STOP && (tracee->status & 0xff) != SIGTRAP;
}

/* Looks whether a thread has stopped or died, without waiting. */
static void observe(struct rs_stop *stop, struct rs_tracee *tracee)
{
	struct iovec registers = { &tracee->registers.general, sizeof tracee->registers.general };
	siginfo_t info = { 0 };

	if (rs_trace_peek(P_PID, tracee->tid, &info) < 0 || rs_trace_reap_if_dead(&info)) {
		tracee->state = RS_TRACEE_GONE;
		return;
	}
	if ((info.si_pid == 0 && !stop->watched) ||
	    rs_trace(PTRACE_GETREGSET, tracee->tid, NT_PRSTATUS, (uintptr_t)&registers) < 0)
		return;
	int event = info.si_status >> 8;

	tracee->state = RS_TRACEE_STOPPED;
	tracee->status = info.si_status;
	tracee->signal = event == 0 ? info.si_status : 0;
	if (registers.iov_len != sizeof tracee->registers.general)
		stop->foreign = true;
	else if (!rs_tracee_in_job_control(tracee) && !stop->watched)
		hide_interruption(stop, tracee); /* elsewhere, the EINTR is not our doing */
}

/* Decides from /proc about a thread that has been silent for a while. */
static void judge_silent(struct rs_stop *stop, struct rs_tracee *tracee, uint64_t waiting_since)
{
	char state = rs_proc_thread_state(stop->target->tasks, tracee->tid);
	uint64_t now = rs_now_us();

	/* The death of a main thread is not reported while other threads live. */
	if (rs_proc_state_is_dead(state))
		tracee->state = RS_TRACEE_GONE;
	else if (state == 'D' && now - waiting_since > rs_min(PATIENCE_US, stop->max_pause_us / 4))
		tracee->state = RS_TRACEE_STUCK;
}

static int await_stops(struct rs_stop *stop, size_t first, struct rs_error *err)
{
	uint64_t waiting_since = 0;

	for (bool silent = false;; silent = !rs_trace_await_news(POLL_US)) {
		size_t stopping = 0;

		for (size_t i = first; i < stop->tracees.count; i++) {
			struct rs_tracee *tracee = &stop->tracees.at[i];

			if (tracee->state == RS_TRACEE_STOPPING)
				observe(stop, tracee);
			if (tracee->state == RS_TRACEE_STOPPING && silent)
				judge_silent(stop, tracee, waiting_since);
			stopping += tracee->state == RS_TRACEE_STOPPING;
		}
		if (stopping == 0)
			return RS_OK;
		if (rs_stop_check_time(stop, err) < 0)
			return err->code;
		if (waiting_since == 0)
			waiting_since = rs_now_us();
	}
}

static void forget_gone(struct rs_stop *stop)
{
	size_t kept = 0;

	for (size_t i = 0; i < stop->tracees.count; i++)
		if (stop->tracees.at[i].state != RS_TRACEE_GONE && kept++ != i)
			stop->tracees.at[kept - 1] = stop->tracees.at[i];
	stop->tracees.count = kept;
}

/* One round: stops the listed threads that we do not have yet, and counts them in `found`. */
static int stop_new(struct rs_stop *stop, size_t *found, struct rs_error *err)
{
	size_t first = stop->tracees.count;
	int status = seize_new(stop, err);

	*found = stop->tracees.count - first;
	if (status < 0) {
		stop->tracees.count = first; /* those were never interrupted */
		return status;
	}
	if (stop->began_us == 0)
		stop->began_us = rs_now_us();
	for (size_t i = first; !stop->watched && i < stop->tracees.count; i++)
		rs_trace(PTRACE_INTERRUPT, stop->tracees.at[i].tid, 0, 0);
	status = await_stops(stop, first, err);
	forget_gone(stop);
	return status;
}

static bool are_spared_there(const struct rs_stop *stop)
{
	for (size_t i = 0; i < stop->spared.count; i++)
		if (!is_thread_of_target(stop, stop->spared.at[i]))
			return false;
	return true;
}

static bool has_all(const struct rs_stop *stop, size_t found)
{
	if (stop->selected.count > 0)
		return true;
	size_t threads = rs_proc_count_threads(stop->target->tasks);

	/* The count spares us a second listing. It also proves a listing whole, since the kernel
	 * may pass over live threads when one ends during it. */
	if (threads == stop->tracees.count)
		return true;
	if (threads == stop->tracees.count + stop->spared.count && are_spared_there(stop))
		return true;
	if (found > 0 || threads != stop->listed.count)
		return false;
	/* The others are dead or spared. Only if they are still there did we count them, and not
	 * threads that they started before they ended. */
	for (size_t i = 0; i < stop->listed.count; i++)
		if (!is_among_tracees(stop, stop->tracees.count, stop->listed.at[i]) &&
		    !is_thread_of_target(stop, stop->listed.at[i]))
			return false;
	return true;
}

int rs_stop_threads(struct rs_stop *stop, struct rs_error *err)
{
	size_t found;

	do {
		if (rs_stop_check_time(stop, err) < 0 || stop_new(stop, &found, err) < 0)
			return err->code;
	} while (!has_all(stop, found));
	if (stop->foreign)
		return rs_target_not_64_bit(stop->target, err);
	/* A process that holds itself may have no other thread. The one that asks stands in. */
	if (stop->tracees.count == 0 && stop->spared.count > 0 &&
	    !rs_array_push(&stop->tracees, (struct rs_tracee){ .tid = stop->spared.at[0],
							       .state = RS_TRACEE_SPARED }))
		return rs_fail_memory(err);
	return stop->tracees.count > 0 ? RS_OK : rs_stop_changed(stop, err);
}

const struct rs_tracee *rs_stop_witness(const struct rs_stop *stop)
{
	for (size_t i = 0; i < stop->tracees.count; i++)
		if (stop->tracees.at[i].state == RS_TRACEE_STOPPED)
			return &stop->tracees.at[i];
	return &stop->tracees.at[0];
}

/* An exec gives the main thread's id to another, so to find a stopped thread there is not enough.
 */
static bool is_where_it_stopped(const struct rs_tracee *tracee)
{
	struct rs_context now;

	return rs_trace_registers(tracee->tid, &now) && rs_pc(&now) == rs_pc(&tracee->registers) &&
	       rs_sp(&now) == rs_sp(&tracee->registers);
}

int rs_stop_check_intact(const struct rs_stop *stop, struct rs_error *err)
{
	const struct rs_tracee *witness = rs_stop_witness(stop);

	if (witness->state == RS_TRACEE_STOPPED ? !is_where_it_stopped(witness)
						: rs_proc_state_is_dead(rs_proc_thread_state(
							  stop->target->tasks, witness->tid)))
		return rs_stop_changed(stop, err);
	return RS_OK;
}

static void detach(struct rs_tracee *tracee)
{
	if (tracee->state != RS_TRACEE_STOPPED)
		return;
	rs_trace(PTRACE_DETACH, tracee->tid, 0, (uintptr_t)tracee->signal);
	tracee->state = RS_TRACEE_GONE;
}

/* After a stop that was given up, threads that we woke are still on their way to it. Were we to
 * leave now, their waits would keep the EINTR. */
static void release_latecomers(struct rs_stop *stop)
{
	uint64_t give_up = rs_now_us() + PATIENCE_US;

	do {
		for (size_t i = 0; i < stop->tracees.count; i++) {
			if (stop->tracees.at[i].state == RS_TRACEE_STOPPING) {
				observe(stop, &stop->tracees.at[i]);
				detach(&stop->tracees.at[i]);
			}
			if (stop->tracees.at[i].state != RS_TRACEE_STOPPING)
				stop->tracees.at[i].state = RS_TRACEE_GONE;
		}
		forget_gone(stop);
	} while (stop->tracees.count > 0 &&
		 (rs_trace_await_news(POLL_US) || rs_now_us() < give_up));
}

void rs_stop_release(struct rs_stop *stop)
{
	if (stop->watched)
		stop->tracees.count = 0;
	for (size_t i = 0; i < stop->tracees.count; i++) {
		if (stop->tracees.at[i].state == RS_TRACEE_STUCK)
			observe(stop, &stop->tracees.at[i]);
		detach(&stop->tracees.at[i]);
	}
	release_latecomers(stop);
	stop->pause_us = stop->began_us ? rs_now_us() - stop->began_us : 0;
}

void rs_stop_free(struct rs_stop *stop)
{
	rs_array_free(&stop->tracees);
	rs_array_free(&stop->listed);
}

bool rs_stop_left_none(void)
{
	siginfo_t info;

	return rs_trace_peek(P_ALL, 0, &info) < 0 && errno == ECHILD;
}

void rs_stop_reap_killed(void)
{
	siginfo_t info;

	while (rs_trace_peek(P_ALL, 0, &info) == 0 && rs_trace_reap_if_dead(&info))
		continue;
}
