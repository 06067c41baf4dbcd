#include "libthread/exit_watch.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "libthread/namespaces.h"
#include "libthread/tracing.h"
#include "libthread/waits.h"

#define OPTIONS (PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)
#define CLIENT_POLL_US (50 * RS_MILLISECOND)
/* For a thread that has killed the others to show why. */
#define KILLER_PATIENCE_US (2 * RS_SECOND)
/* In the flags of /proc/TID/stat: PF_SIGNALED. */
#define KILLED_BY_SIGNAL 0x400U

enum killer {
	KILLER_UNKNOWN,
	KILLER_EXEC,
	KILLER_EXIT
};

static size_t index_of(const struct rs_tids *tids, pid_t tid)
{
	size_t i = 0;

	while (i < tids->count && tids->at[i] != tid)
		i++;
	return i;
}

static int note_departure(struct rs_exit_watch *watch, pid_t tid, struct rs_error *err)
{
	if (index_of(&watch->departed, tid) < watch->departed.count)
		return RS_OK;
	return rs_array_push(&watch->departed, tid) ? RS_OK : rs_fail_memory(err);
}

/* Gives 1 if the thread was not ours before. */
static int seize(struct rs_exit_watch *watch, pid_t tid, struct rs_error *err)
{
	const struct rs_target *target = watch->target;
	siginfo_t info;

	if (rs_trace(PTRACE_SEIZE, tid, 0, OPTIONS) == 0)
		return 1;
	if (errno != EPERM && errno != ESRCH)
		return rs_fail_os(err, errno, "cannot trace thread %d", tid);
	if (rs_trace_peek(P_PID, tid, &info) == 0)
		return 0;
	if (!rs_proc_state_is_dead(rs_proc_thread_state(target->tasks, tid)))
		return rs_target_refused(target, tid, err);
	return tid == target->pid ? note_departure(watch, tid, err) : 0;
}

int rs_exit_watch_begin(struct rs_exit_watch *watch, struct rs_error *err)
{
	RS_AUTO_FREE struct rs_tids tids = { 0 };
	int status = RS_OK;

	/* Threads that are born of seized ones are ours already, so this comes to an end. */
	for (bool found = true; found && status >= 0;) {
		found = false;
		status = rs_proc_list_threads(watch->target->tasks, &tids);
		if (status < 0)
			status = status == -ENOMEM ? rs_fail_memory(err)
						   : rs_target_ended(watch->target, err);
		for (size_t i = 0; status >= 0 && i < tids.count; i++) {
			status = seize(watch, tids.at[i], err);
			found |= status > 0;
		}
	}
	return status < 0 ? status : RS_OK;
}

static enum killer find_killer(const struct rs_target *target, struct rs_tids *tids)
{
	enum killer killer = KILLER_UNKNOWN;

	if (rs_proc_list_threads(target->tasks, tids) < 0)
		return killer;
	for (size_t i = 0; i < tids->count; i++) {
		struct rs_proc_text text;

		rs_proc_read(&text, target->tasks, "%d/syscall", tids->at[i]);
		long call = strtol(text.bytes, NULL, 10);

		if (call == SYS_exit_group)
			return KILLER_EXIT;
		/* One that has stopped was killed on its way into an exec. */
		if ((call == SYS_execve || call == SYS_execveat) &&
		    rs_proc_thread_state(target->tasks, tids->at[i]) != 't')
			killer = KILLER_EXEC;
	}
	return killer;
}

/* A thread that is killed with status 0 looks the same after another's exec as after another's
 * exit_group(0). The first waits for its death; the second comes to an exit stop. */
static enum killer await_killer(const struct rs_target *target)
{
	uint64_t give_up = rs_now_us() + KILLER_PATIENCE_US;
	RS_AUTO_FREE struct rs_tids tids = { 0 };
	enum killer killer;

	while ((killer = find_killer(target, &tids)) == KILLER_UNKNOWN && rs_now_us() < give_up)
		rs_trace_await_news(RS_MILLISECOND);
	return killer;
}

/* Gives 1 if the whole process ends with this thread, and otherwise lets the thread go. */
static int on_exit_stop(struct rs_exit_watch *watch, pid_t tid, struct rs_error *err)
{
	struct rs_context registers;
	unsigned long status;

	if (!rs_trace_registers(tid, &registers) ||
	    rs_trace(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&status) < 0)
		return 0;
	if (rs_call_number(&registers) == SYS_exit_group ||
	    rs_proc_count_threads(watch->target->tasks) == watch->departed.count + 1)
		return 1;
	if (rs_call_number(&registers) != SYS_exit) {
		/* A seccomp filter can kill a single thread, with SIGSYS. */
		if (status != 0 && status != SIGSYS)
			return 1;
		if (status == 0 && !watch->replacing) {
			enum killer killer = await_killer(watch->target);

			if (killer == KILLER_EXIT)
				return 1;
			watch->replacing = killer == KILLER_EXEC;
		}
		watch->lost = true;
	}
	if (tid == watch->last.tid)
		watch->last.tid = 0;
	rs_trace(PTRACE_CONT, tid, 0, 0);
	return note_departure(watch, tid, err);
}

static void on_exec(struct rs_exit_watch *watch, pid_t tid)
{
	struct rs_target *target = watch->target;
	siginfo_t info;

	/* Until this stop is collected, the kernel refuses requests for a thread that has taken
	 * the main thread's id. It carries no signal. */
	waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | (int)__WCLONE);
	watch->departed.count = 0;
	watch->replacing = false;
	watch->lost = false;
	watch->last.tid = 0;
	rs_proc_thread_name(target->tasks, tid, target->name, sizeof target->name);
	rs_trace(PTRACE_CONT, tid, 0, 0);
}

static bool is_stop_signal(int signal)
{
	return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* The kernel resumes a thread from whichever stop it is in. If the end of the process overtakes us,
 * that is the exit stop, and the thread is gone before the capture. It can only be the last one
 * that we resumed, and has then run no code since we read its registers. */
static void resume(struct rs_exit_watch *watch, pid_t tid, enum __ptrace_request request,
		   int signal)
{
	struct rs_resumed *last = &watch->last;
	struct rs_context context;

	if (!rs_trace_registers(tid, &context))
		return;
	rs_trace_vectors(tid, (struct iovec){ last->vectors, sizeof last->vectors }, &context);
	last->tid = tid;
	last->killed = false;
	last->thread = (struct rs_thread){ .main = tid == watch->target->pid, .context = context };
	rs_trace(request, tid, 0, (uintptr_t)signal);
}

static bool was_killed(const struct rs_target *target, pid_t tid)
{
	enum {
		FIELDS_BEFORE_FLAGS = 7 /* from the name on */
	};
	struct rs_proc_text text;

	rs_proc_read(&text, target->tasks, "%d/stat", tid);
	const char *field = strrchr(text.bytes, ')');

	for (int i = 0; field && i < FIELDS_BEFORE_FLAGS; i++)
		field = strchr(field + 1, ' ');
	return field && (strtoul(field, NULL, 10) & KILLED_BY_SIGNAL);
}

/* Before it is reaped. One that ran on and ended by itself is not as we last saw it. */
static void examine_last(struct rs_exit_watch *watch)
{
	const struct rs_target *target = watch->target;
	struct rs_resumed *last = &watch->last;

	if (last->tid == 0 || last->killed || !was_killed(target, last->tid))
		return;
	last->killed = true;
	last->thread.tid = target->pid_depth > 0
				   ? rs_pid_at_depth(target->tasks, last->tid, target->pid_depth)
				   : last->tid;
	rs_proc_thread_name(target->tasks, last->tid, last->thread.name, sizeof last->thread.name);
}

/* A traced thread is woken even by a signal that it ignores, which must not show as an EINTR. */
static void on_signal(struct rs_exit_watch *watch, pid_t tid, int signal)
{
	struct rs_context registers;

	if (!is_stop_signal(signal) && rs_trace_registers(tid, &registers))
		rs_wait_restart(tid, rs_wait_interrupted(&registers), watch->restart_timed_waits);
	resume(watch, tid, PTRACE_CONT, signal);
}

/* A birth, or a job-control stop or its end. */
static void on_trap(struct rs_exit_watch *watch, pid_t tid, int signal)
{
	/* A clone without CLONE_THREAD is reported like a thread, if it has no SIGCHLD. */
	if (rs_proc_thread_state(watch->target->tasks, tid) == 'X')
		rs_trace(PTRACE_DETACH, tid, 0, 0);
	else
		resume(watch, tid, is_stop_signal(signal) ? PTRACE_LISTEN : PTRACE_CONT, 0);
}

static void on_death(struct rs_exit_watch *watch, pid_t tid)
{
	struct rs_tids *departed = &watch->departed;
	size_t index = index_of(departed, tid);

	if (index < departed->count)
		departed->at[index] = departed->at[--departed->count];
}

/* Gives 1 if the process is ending. */
static int on_news(struct rs_exit_watch *watch, const siginfo_t *info, struct rs_error *err)
{
	pid_t tid = info->si_pid;

	if (info->si_code != CLD_TRAPPED) {
		if (tid == watch->last.tid)
			examine_last(watch);
		if (rs_trace_reap_if_dead(info))
			on_death(watch, tid);
		return 0;
	}
	switch (info->si_status >> 8) {
	case 0:
		on_signal(watch, tid, info->si_status);
		return 0;
	case PTRACE_EVENT_EXIT:
		return on_exit_stop(watch, tid, err);
	case PTRACE_EVENT_EXEC:
		on_exec(watch, tid);
		return 0;
	case PTRACE_EVENT_STOP:
		on_trap(watch, tid, info->si_status & 0xff);
		return 0;
	default:
		resume(watch, tid, PTRACE_CONT, 0);
		return 0;
	}
}

int rs_exit_watch_follow(struct rs_exit_watch *watch, struct rs_error *err)
{
	struct pollfd client = { .fd = watch->client, .events = POLLRDHUP };
	int status = 0;

	while (status == 0) {
		siginfo_t info;

		if (poll(&client, 1, 0) > 0)
			return rs_fail(err, RS_EDAEMON, "the client has gone");
		if (rs_trace_peek(P_ALL, 0, &info) < 0)
			return rs_fail(err, RS_ENOPROCESS,
				       "process %d (%s) was killed before it could be captured; "
				       "let it exit by itself",
				       watch->target->known_as, watch->target->name);
		if (info.si_pid == 0)
			rs_trace_await_news(CLIENT_POLL_US);
		else
			status = on_news(watch, &info, err);
	}
	examine_last(watch);
	return status < 0 ? status : RS_OK;
}

int rs_exit_watch_complete(const struct rs_exit_watch *watch, struct rs_image *image,
			   struct rs_error *err)
{
	const struct rs_resumed *last = &watch->last;
	struct rs_thread thread = last->thread;

	if (watch->lost)
		rs_notes_gap(&image->notes, "thread-lost", 0, 0,
			     "a thread was killed and ended before the capture, so what only it "
			     "held may look leaked; see what killed it, such as a seccomp filter");
	if (last->tid == 0 || !last->killed || rs_image_thread(image, thread.tid))
		return RS_OK;
	uint8_t *vectors = rs_image_allocate(image, sizeof last->vectors);

	if (!vectors)
		return rs_fail_memory(err);
	thread.context.vectors = memcpy(vectors, last->vectors, sizeof last->vectors);
	return rs_array_push(&image->threads, thread) ? RS_OK : rs_fail_memory(err);
}

void rs_exit_watch_free(struct rs_exit_watch *watch)
{
	rs_array_free(&watch->departed);
}
