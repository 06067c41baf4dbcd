#include "libthread/exit_threads.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "libthread/tracing.h"

/* For a thread that has killed the others to show why. */
#define KILLER_PATIENCE_US (2 * RS_SECOND)
/* In the flags of /proc/TID/stat: PF_SIGNALED. */
#define KILLED_BY_SIGNAL 0x400U

enum killer {
	KILLER_UNKNOWN,
	KILLER_EXEC,
	KILLER_EXIT
};

/* Opened at each need, as there may be more processes than descriptors. A tracee keeps its id. */
static int open_tasks(const struct rs_exit_threads *threads)
{
	return rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/%d/task", threads->pid);
}

static size_t index_of(const struct rs_tids *tids, pid_t tid)
{
	size_t i = 0;

	while (i < tids->count && tids->at[i] != tid)
		i++;
	return i;
}

static int note_departure(struct rs_exit_threads *threads, pid_t tid, struct rs_error *err)
{
	if (index_of(&threads->departed, tid) < threads->departed.count)
		return RS_OK;
	return rs_array_push(&threads->departed, tid) ? RS_OK : rs_fail_memory(err);
}

/* Gives 1 if the thread was not ours before. */
static int seize(struct rs_exit_threads *threads, const struct rs_target *target, pid_t tid,
		 uintptr_t options, struct rs_error *err)
{
	siginfo_t info;

	if (rs_trace(PTRACE_SEIZE, tid, 0, options) == 0)
		return 1;
	if (errno != EPERM && errno != ESRCH)
		return rs_fail_os(err, errno, "cannot trace thread %d", tid);
	if (rs_trace_peek(P_PID, tid, &info) == 0)
		return 0;
	if (!rs_proc_state_is_dead(rs_proc_thread_state(target->tasks, tid)))
		return rs_target_refused(target, tid, err);
	return tid == target->pid ? note_departure(threads, tid, err) : 0;
}

int rs_exit_threads_seize(struct rs_exit_threads *threads, const struct rs_target *target,
			  uintptr_t options, struct rs_error *err)
{
	RS_AUTO_FREE struct rs_tids tids = { 0 };
	int status = RS_OK;

	/* Threads that are born of seized ones are ours already, so this comes to an end. */
	for (bool found = true; found && status >= 0;) {
		found = false;
		status = rs_proc_list_threads(target->tasks, &tids);
		if (status < 0)
			status = status == -ENOMEM ? rs_fail_memory(err)
						   : rs_target_ended(target, err);
		for (size_t i = 0; status >= 0 && i < tids.count; i++) {
			status = seize(threads, target, tids.at[i], options, err);
			found |= status > 0;
		}
	}
	return status < 0 ? status : RS_OK;
}

static enum killer find_killer(int tasks, struct rs_tids *tids)
{
	enum killer killer = KILLER_UNKNOWN;

	if (rs_proc_list_threads(tasks, tids) < 0)
		return killer;
	for (size_t i = 0; i < tids->count; i++) {
		struct rs_proc_text text;

		rs_proc_read(&text, tasks, "%d/syscall", tids->at[i]);
		long call = strtol(text.bytes, NULL, 10);

		if (call == SYS_exit_group)
			return KILLER_EXIT;
		/* One that has stopped was killed on its way into an exec. */
		if ((call == SYS_execve || call == SYS_execveat) &&
		    rs_proc_thread_state(tasks, tids->at[i]) != 't')
			killer = KILLER_EXEC;
	}
	return killer;
}

/* A thread that is killed with status 0 looks the same after another's exec as after another's
 * exit_group(0). The first waits for its death; the second comes to an exit stop. */
static enum killer await_killer(int tasks)
{
	uint64_t give_up = rs_now_us() + KILLER_PATIENCE_US;
	RS_AUTO_FREE struct rs_tids tids = { 0 };
	enum killer killer;

	while ((killer = find_killer(tasks, &tids)) == KILLER_UNKNOWN && rs_now_us() < give_up)
		rs_trace_await_news(RS_MILLISECOND);
	return killer;
}

int rs_exit_threads_on_exit(struct rs_exit_threads *threads, pid_t tid, struct rs_error *err)
{
	RS_AUTO_CLOSE int tasks = open_tasks(threads);
	struct rs_context registers;
	unsigned long status;

	if (!rs_trace_registers(tid, &registers) ||
	    rs_trace(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&status) < 0)
		return 0;
	if (rs_call_number(&registers) == SYS_exit_group ||
	    rs_proc_count_threads(tasks) == threads->departed.count + 1)
		return 1;
	if (rs_call_number(&registers) != SYS_exit) {
		/* A seccomp filter can kill a single thread, with SIGSYS. */
		if (status != 0 && status != SIGSYS)
			return 1;
		if (status == 0 && !threads->replacing) {
			enum killer killer = await_killer(tasks);

			if (killer == KILLER_EXIT)
				return 1;
			threads->replacing = killer == KILLER_EXEC;
		}
		threads->lost = true;
	}
	if (tid == threads->last.tid)
		threads->last.tid = 0;
	rs_trace(PTRACE_CONT, tid, 0, 0);
	return note_departure(threads, tid, err);
}

void rs_exit_threads_on_exec(struct rs_exit_threads *threads)
{
	threads->departed.count = 0;
	threads->replacing = false;
	threads->lost = false;
	threads->last.tid = 0;
}

/* The kernel resumes a thread from whichever stop it is in. If the end of the process overtakes us,
 * that is the exit stop, and the thread is gone before the capture. It can only be the last one
 * that we resumed, and has then run no code since we read its registers. */
void rs_exit_threads_resume(struct rs_exit_threads *threads, pid_t tid,
			    enum __ptrace_request request, int signal)
{
	struct rs_resumed *last = &threads->last;
	struct rs_context context;

	if (!rs_trace_registers(tid, &context))
		return;
	rs_trace_vectors(tid, (struct iovec){ last->vectors, sizeof last->vectors }, &context);
	last->tid = tid;
	last->killed = false;
	last->thread = (struct rs_thread){ .main = tid == threads->pid, .context = context };
	rs_trace(request, tid, 0, (uintptr_t)signal);
}

static bool was_killed(int tasks, pid_t tid)
{
	enum {
		FIELDS_BEFORE_FLAGS = 7 /* from the name on */
	};
	struct rs_proc_text text;

	rs_proc_read(&text, tasks, "%d/stat", tid);
	const char *field = strrchr(text.bytes, ')');

	for (int i = 0; field && i < FIELDS_BEFORE_FLAGS; i++)
		field = strchr(field + 1, ' ');
	return field && (strtoul(field, NULL, 10) & KILLED_BY_SIGNAL);
}

/* One that ran on and ended by itself is not as we last saw it. */
void rs_exit_threads_examine(struct rs_exit_threads *threads)
{
	struct rs_resumed *last = &threads->last;

	if (last->tid == 0 || last->killed)
		return;
	RS_AUTO_CLOSE int tasks = open_tasks(threads);

	last->killed = was_killed(tasks, last->tid);
	last->thread.tid = last->tid;
	rs_proc_thread_name(tasks, last->tid, last->thread.name, sizeof last->thread.name);
}

void rs_exit_threads_on_death(struct rs_exit_threads *threads, pid_t tid)
{
	struct rs_tids *departed = &threads->departed;
	size_t index = index_of(departed, tid);

	if (tid == threads->last.tid)
		rs_exit_threads_examine(threads);
	if (index < departed->count)
		departed->at[index] = departed->at[--departed->count];
}

int rs_exit_threads_complete(const struct rs_exit_threads *threads, struct rs_image *image,
			     struct rs_error *err)
{
	const struct rs_resumed *last = &threads->last;
	struct rs_thread thread = last->thread;

	if (threads->lost)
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

void rs_exit_threads_release(const struct rs_exit_threads *threads)
{
	RS_AUTO_CLOSE int tasks = open_tasks(threads);
	RS_AUTO_FREE struct rs_tids tids = { 0 };

	rs_proc_list_threads(tasks, &tids);
	for (size_t i = 0; i < tids.count; i++)
		rs_trace(PTRACE_CONT, tids.at[i], 0, 0);
}
