#include "libthread/family.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "libthread/tracing.h"
#include "libthread/waits.h"

#define OPTIONS                                                                                \
	(PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | \
	 PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)
/* For those that the first process has told to end, and has not waited for. */
#define GRACE_US (2 * RS_SECOND)
/* While others wait for their turns, and may be what those wait for. */
#define BUSY_GRACE_US (20 * RS_SECOND)
#define BIRTH_PATIENCE_US (2 * RS_SECOND)

enum {
	CALL_STOP = SIGTRAP | 0x80,
	/* Being traced spoils two calls, which come early if at all. Each call stops twice. */
	EARLY_STOPS = 2 * 256,
	/* After so many without a new library, the loader is taken to be done. */
	LOADING_STOPS = 2 * 1024
};

enum stage {
	RUNS,
	WAITS_AT_BIRTH,
	WAITS_AT_EXIT,
	ENDS /* nothing more is to be said of it */
};

struct rs_relative {
	struct rs_exit_threads threads;
	pid_t parent;
	enum stage stage;
	struct rs_program program;
	bool matched;
	bool forked;
	bool shares_memory; /* with its parent, as after vfork */
	bool is_debugger;
	bool is_blank; /* it has no heap yet, or only that of a shell's fork */
	int birth_signal;
	unsigned early_stops; /* that are left, of its main thread */
	enum rs_code_kind code;
	unsigned loading_stops; /* that are left */
};

static struct rs_relative *find(const struct rs_family *family, pid_t pid)
{
	for (size_t i = family->members.count; i-- > 0;)
		if (family->members.at[i]->threads.pid == pid)
			return family->members.at[i];
	return NULL;
}

static struct rs_relative *add(struct rs_family *family, pid_t pid, pid_t parent)
{
	struct rs_relative *member = calloc(1, sizeof *member);

	if (!member || !rs_array_push(&family->members, member)) {
		free(member);
		return NULL;
	}
	member->threads.pid = pid;
	member->parent = parent;
	return member;
}

static void forget(struct rs_family *family, struct rs_relative *member)
{
	size_t i = 0;

	while (family->members.at[i] != member)
		i++;
	family->members.at[i] = family->members.at[--family->members.count];
	if (member->threads.pid == family->first) {
		family->first = 0;
		family->first_gone_us = rs_now_us();
	}
	rs_array_free(&member->threads.departed);
	free(member);
}

static void read_program(const struct rs_family *family, struct rs_relative *member)
{
	rs_program_read(&member->program, member->threads.pid);
	member->matched = family->patterns.count == 0;
	for (size_t i = 0; !member->matched && i < family->patterns.count; i++)
		member->matched = rs_program_matches(&member->program, family->patterns.at[i].text);
}

/* Memory that a child shares is checked with its parent. */
static bool is_wanted(const struct rs_relative *member)
{
	return member->matched && !member->shares_memory && member->stage != ENDS;
}

static bool excuses_system(const struct rs_family *family)
{
	return family->children && family->patterns.count == 0;
}

static bool is_systems(const struct rs_family *family, const struct rs_relative *member, pid_t tid)
{
	return excuses_system(family) && member->code != RS_CODE_USERS &&
	       rs_program_is_systems(tid);
}

/* A plugin may be gone by the exit, so it must be seen as it is mapped. */
static bool may_load_plugin(const struct rs_relative *member)
{
	return member->code == RS_CODE_HOST ||
	       (member->code == RS_CODE_SYSTEMS && member->loading_stops > 0);
}

/* NULL if memory ran out. */
static struct rs_exit_turn *add_turn(struct rs_family *family, const struct rs_relative *member,
				     enum rs_moment moment)
{
	struct rs_exit_turn *turn = malloc(sizeof *turn);

	if (!turn)
		return NULL;
	*turn = (struct rs_exit_turn){ .pid = member->threads.pid,
				       .parent = member->parent,
				       .moment = moment,
				       .program = member->program,
				       .forked = member->forked,
				       .unmatched = !member->matched };
	STAILQ_INSERT_TAIL(&family->turns, turn, next);
	for (size_t i = 0; i < family->patterns.count; i++)
		family->patterns.at[i].matched |=
			rs_program_matches(&member->program, family->patterns.at[i].text);
	return turn;
}

static int give_up(struct rs_family *family, struct rs_relative *member, const char *why,
		   struct rs_error *err)
{
	if (member->stage == ENDS)
		return RS_OK;
	struct rs_exit_turn *turn = add_turn(family, member, RS_MOMENT_RUNNING);

	if (!turn)
		return rs_fail_memory(err);
	turn->why_unchecked = why;
	member->stage = ENDS;
	return RS_OK;
}

/* Of a process with one thread, in a stop without a signal. */
static int let_go(struct rs_family *family, struct rs_relative *member, const char *why,
		  struct rs_error *err)
{
	member->matched = true; /* it may start a program that matches, and we would not know */
	int status = give_up(family, member, why, err);

	if (rs_trace(PTRACE_DETACH, member->threads.pid, 0, 0) == 0)
		forget(family, member);
	return status;
}

int rs_family_begin(struct rs_family *family, const struct rs_target *first, struct rs_error *err)
{
	struct rs_proc_text status;

	STAILQ_INIT(&family->turns);
	rs_proc_read(&status, AT_FDCWD, "/proc/self/status");
	family->withholds_rights =
		!(rs_proc_number(&status, "CapEff", 16, 0) >> CAP_SYS_PTRACE & 1);
	rs_proc_read(&status, first->dir, "status");
	struct rs_relative *member =
		add(family, first->pid, (pid_t)rs_proc_number(&status, "PPid", 10, 0));

	if (!member)
		return rs_fail_memory(err);
	family->first = first->pid;
	read_program(family, member);
	return rs_exit_threads_seize(&member->threads, first, OPTIONS, err);
}

static void collect(pid_t tid)
{
	siginfo_t info;

	waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | (int)__WCLONE);
}

static bool is_stop_signal(int signal)
{
	return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static void resume(struct rs_relative *member, pid_t tid, enum __ptrace_request request, int signal)
{
	if (tid != member->threads.pid)
		member->early_stops = 0;
	if (request == PTRACE_CONT && (member->early_stops > 0 || may_load_plugin(member)))
		request = PTRACE_SYSCALL;
	if (is_wanted(member))
		rs_exit_threads_resume(&member->threads, tid, request, signal);
	else
		rs_trace(request, tid, 0, (uintptr_t)signal);
}

/* After a birth, or a job-control stop or its end. */
static void resume_from_trap(struct rs_relative *member, pid_t tid, int signal)
{
	resume(member, tid, is_stop_signal(signal) ? PTRACE_LISTEN : PTRACE_CONT, 0);
}

/* A traced thread is woken even by a signal that it ignores, which must not show as an EINTR. */
static void on_signal(const struct rs_family *family, struct rs_relative *member, pid_t tid,
		      int signal)
{
	struct rs_context registers;

	if (!is_stop_signal(signal) && rs_trace_registers(tid, &registers))
		rs_wait_restart(tid, rs_wait_interrupted(&registers), family->restart_timed_waits);
	resume(member, tid, PTRACE_CONT, signal);
}

static void watch_loading(struct rs_relative *member, pid_t tid)
{
	struct rs_context registers;

	member->loading_stops -= member->loading_stops > 0;
	if (!rs_trace_registers(tid, &registers) || rs_call_number(&registers) != SYS_mmap ||
	    rs_call_result(&registers) != -ENOSYS ||
	    !(rs_call_argument(&registers, 2) & PROT_EXEC) ||
	    (rs_call_argument(&registers, 3) & MAP_ANONYMOUS))
		return;
	uint64_t offset = rs_call_argument(&registers, 5);
	enum rs_code_kind code = rs_program_library_code(
		tid, (int)rs_call_argument(&registers, 4),
		(struct rs_range){ offset, offset + rs_call_argument(&registers, 1) });

	if (code > member->code)
		member->code = code;
	member->loading_stops = LOADING_STOPS;
}

static int on_call(struct rs_family *family, struct rs_relative *member, pid_t tid,
		   struct rs_error *err)
{
	pid_t pid = member->threads.pid;
	struct rs_context registers;
	bool entering = tid == pid && member->early_stops > 0 &&
			rs_trace_registers(pid, &registers) &&
			rs_call_result(&registers) == -ENOSYS;
	int64_t call = entering ? rs_call_number(&registers) : -1;

	if (call == SYS_ptrace && rs_call_argument(&registers, 0) == PTRACE_TRACEME)
		return let_go(family, member,
			      "it asked its parent to trace it, and can have only one tracer; run "
			      "it by itself",
			      err);
	if (call == SYS_execve && family->withholds_rights &&
	    rs_program_gives_rights(&member->program, pid, rs_call_argument(&registers, 0))) {
		member->forked = false;
		return let_go(family, member,
			      "it is set-uid or has capabilities, and would not get them while "
			      "traced; run rootscan as root",
			      err);
	}
	member->early_stops -= member->early_stops > 0;
	/* With a second thread, it could not be let go at one stroke. */
	if (call == SYS_clone3 ||
	    (call == SYS_clone && (rs_call_argument(&registers, 0) & CLONE_THREAD)))
		member->early_stops = 0;
	if (may_load_plugin(member))
		watch_loading(member, tid);
	resume(member, tid, PTRACE_CONT, 0);
	return RS_OK;
}

static int on_exec(struct rs_family *family, struct rs_relative *member, struct rs_error *err)
{
	pid_t pid = member->threads.pid;
	enum rs_ptrace_use use = family->children ? rs_program_ptrace_use(pid) : RS_PTRACE_UNUSED;

	/* Until this stop is collected, the kernel refuses requests for a thread that has taken
	 * the main thread's id. */
	collect(pid);
	rs_exit_threads_on_exec(&member->threads);
	member->forked = member->shares_memory = false;
	member->is_blank = true;
	member->is_debugger = use == RS_PTRACE_ON_OTHERS;
	read_program(family, member);
	if (use == RS_PTRACE_ON_ITSELF)
		return let_go(family, member,
			      "it has a sanitizer, whose own check for leaks fails in a traced "
			      "process; build it without one",
			      err);
	member->code = excuses_system(family) ? rs_program_code(pid) : RS_CODE_USERS;
	member->loading_stops = LOADING_STOPS;
	/* Such as env, or a shell that ends in an exec. */
	member->early_stops =
		family->children && family->withholds_rights && rs_program_is_systems(pid)
			? EARLY_STOPS
			: 0;
	resume(member, pid, PTRACE_CONT, 0);
	return RS_OK;
}

static int on_exit_stop(struct rs_family *family, struct rs_relative *member, pid_t tid,
			struct rs_error *err)
{
	unsigned long wait_status = 0;

	if (!is_wanted(member)) {
		rs_trace(PTRACE_CONT, tid, 0, 0);
		return RS_OK;
	}
	int status = rs_exit_threads_on_exit(&member->threads, tid, err);

	if (status <= 0)
		return status;
	struct rs_exit_turn *turn = add_turn(family, member, RS_MOMENT_EXIT);

	if (!turn)
		return rs_fail_memory(err);
	rs_trace(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&wait_status);
	turn->wait_status = (int)wait_status;
	turn->systems = is_systems(family, member, tid);
	member->stage = WAITS_AT_EXIT;
	collect(tid);
	return RS_OK;
}

/* Of a thread in the call that makes a child, or of that child at its birth. */
static uint64_t clone_flags(pid_t tid)
{
	struct rs_context registers;

	if (!rs_trace_registers(tid, &registers))
		return 0;
	uint64_t argument = rs_call_argument(&registers, 0);
	long flags;

	switch (rs_call_number(&registers)) {
	case SYS_clone:
		return argument;
	case SYS_clone3:
		flags = rs_trace(PTRACE_PEEKDATA, tid, argument, 0);
		return flags == -1 ? CLONE_THREAD
				   : (uint64_t)flags; /* as is usual with this call */
	case SYS_vfork:
		return CLONE_VM;
	default:
		return 0;
	}
}

/* Its first stop, which may come before its parent tells of it. */
static int on_birth(struct rs_family *family, const siginfo_t *info, pid_t parent_id,
		    struct rs_error *err)
{
	const struct rs_relative *parent = find(family, parent_id);
	pid_t pid = info->si_pid;

	if (!family->children || family->abandoned) {
		rs_trace(PTRACE_DETACH, pid, 0, 0);
		return RS_OK;
	}
	struct rs_relative *member = add(family, pid, parent_id);

	if (!member)
		return rs_fail_memory(err);
	member->forked = true;
	member->shares_memory = clone_flags(pid) & CLONE_VM;
	member->early_stops = EARLY_STOPS;
	member->birth_signal = info->si_status & 0xff;
	read_program(family, member);
	/* The parent may have ended, or executed another program, since the fork. */
	if (parent && strcmp(parent->program.path, member->program.path) == 0)
		member->code = parent->code;
	else if (excuses_system(family))
		member->code = RS_CODE_HOST;
	if (parent && parent->is_debugger)
		return let_go(family, member,
			      "its parent uses ptrace, and it can have only one tracer; run it by "
			      "itself",
			      err);
	if (info->si_status >> 8 != PTRACE_EVENT_STOP) { /* killed before it could do anything */
		member->stage = ENDS;
	} else if (!is_wanted(member) || is_systems(family, member, pid)) {
		member->is_blank = true;
		resume_from_trap(member, pid, member->birth_signal);
	} else {
		member->stage = WAITS_AT_BIRTH;
		collect(pid);
		if (!add_turn(family, member, RS_MOMENT_BIRTH))
			return rs_fail_memory(err);
	}
	return RS_OK;
}

/* A clone without CLONE_THREAD is reported like a thread, if it has no SIGCHLD. */
static int on_creation(struct rs_family *family, struct rs_relative *member, pid_t tid, int event,
		       struct rs_error *err)
{
	uint64_t give_up_at = rs_now_us() + BIRTH_PATIENCE_US;
	unsigned long child = 0;
	siginfo_t info = { 0 };
	int status = RS_OK;

	if ((!family->children || member->is_debugger) &&
	    rs_trace(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&child) == 0 &&
	    (event != PTRACE_EVENT_CLONE || !(clone_flags(tid) & CLONE_THREAD))) {
		family->unfollowed += !family->children;
		/* The parent may want to trace it as soon as it knows its id. */
		while (rs_trace_peek(P_PID, (pid_t)child, &info) == 0 && info.si_pid == 0 &&
		       rs_now_us() < give_up_at)
			rs_trace_await_news(RS_MILLISECOND);
		if (info.si_code == CLD_TRAPPED && !find(family, info.si_pid))
			status = on_birth(family, &info, member->threads.pid, err);
	}
	resume(member, tid, PTRACE_CONT, 0);
	return status;
}

static int on_death(struct rs_family *family, struct rs_relative *member, const siginfo_t *info,
		    struct rs_error *err)
{
	int status = RS_OK;

	if (member)
		rs_exit_threads_on_death(&member->threads, info->si_pid);
	if (!rs_trace_reap_if_dead(info) || !member || info->si_pid != member->threads.pid)
		return RS_OK;
	/* It missed its exit stop, so it was killed as we resumed it, and has run no code since. */
	if (member->stage == RUNS && is_wanted(member) && !(member->is_blank && family->children))
		status = give_up(family, member,
				 "it was killed before it could be captured; let it exit by itself",
				 err);
	forget(family, member);
	return status;
}

int rs_family_on_news(struct rs_family *family, const siginfo_t *info, struct rs_error *err)
{
	pid_t tid = info->si_pid;
	struct rs_relative *member = find(family, tid);
	int event = info->si_status >> 8;

	if (!member) {
		struct rs_proc_text status;

		rs_proc_read(&status, AT_FDCWD, "/proc/%d/status", tid);
		member = find(family, (pid_t)rs_proc_number(&status, "Tgid", 10, 0));
		if (!member && info->si_code == CLD_TRAPPED)
			return on_birth(family, info, (pid_t)rs_proc_number(&status, "PPid", 10, 0),
					err);
	}
	if (info->si_code != CLD_TRAPPED)
		return on_death(family, member, info, err);
	/* Otherwise it would hide all other news. Its signals no longer matter. */
	if (member->stage == WAITS_AT_EXIT) {
		collect(tid);
		return RS_OK;
	}
	if (member->stage == WAITS_AT_BIRTH) /* it has been killed */
		member->stage = ENDS;
	member->is_blank &= member->forked;
	switch (event) {
	case 0:
		if (info->si_status == CALL_STOP)
			return on_call(family, member, tid, err);
		on_signal(family, member, tid, info->si_status);
		return RS_OK;
	case PTRACE_EVENT_EXIT:
		return on_exit_stop(family, member, tid, err);
	case PTRACE_EVENT_EXEC:
		return on_exec(family, member, err);
	case PTRACE_EVENT_STOP:
		resume_from_trap(member, tid, info->si_status & 0xff);
		return RS_OK;
	default:
		return on_creation(family, member, tid, event, err);
	}
}

int rs_family_settle(struct rs_family *family, struct rs_error *err)
{
	siginfo_t info;

	if (family->abandoned || (!family->children && !STAILQ_EMPTY(&family->turns)))
		return 1;
	if (family->first != 0)
		return 0;
	/* The kernel also knows the newborn that have not stopped yet. */
	if (rs_trace_peek(P_ALL, 0, &info) == 0 &&
	    rs_now_us() - family->first_gone_us <
		    (STAILQ_EMPTY(&family->turns) ? GRACE_US : BUSY_GRACE_US))
		return 0;
	family->abandoned = true;
	for (size_t i = 0; i < family->members.count; i++) {
		struct rs_relative *member = family->members.at[i];

		if (member->stage == WAITS_AT_BIRTH)
			resume_from_trap(member, member->threads.pid, member->birth_signal);
		if (member->stage != WAITS_AT_EXIT &&
		    give_up(family, member,
			    "it still ran 2 s after the command had ended, and was left running; "
			    "have "
			    "the command stop it and wait, or give its id to `rootscan leaks`",
			    err) < 0)
			return err->code;
	}
	return 1;
}

static struct rs_relative *find_waiting(const struct rs_family *family,
					const struct rs_exit_turn *turn)
{
	struct rs_relative *member = turn->why_unchecked ? NULL : find(family, turn->pid);
	enum stage stage = turn->moment == RS_MOMENT_BIRTH ? WAITS_AT_BIRTH : WAITS_AT_EXIT;

	return member && member->stage == stage ? member : NULL;
}

struct rs_exit_threads *rs_family_waiting(const struct rs_family *family,
					  const struct rs_exit_turn *turn)
{
	struct rs_relative *member = find_waiting(family, turn);

	return member ? &member->threads : NULL;
}

void rs_family_release(struct rs_family *family, const struct rs_exit_turn *turn)
{
	struct rs_relative *member = find_waiting(family, turn);

	if (!member)
		return;
	member->stage = turn->moment == RS_MOMENT_BIRTH ? RUNS : ENDS;
	if (member->stage == RUNS)
		resume_from_trap(member, turn->pid, member->birth_signal);
	else
		rs_exit_threads_release(&member->threads);
}

void rs_family_free(struct rs_family *family)
{
	while (family->members.count > 0)
		forget(family, family->members.at[0]);
	rs_array_free(&family->members);
	for (struct rs_exit_turn *turn; (turn = STAILQ_FIRST(&family->turns)); free(turn))
		STAILQ_REMOVE_HEAD(&family->turns, next);
	for (size_t i = 0; i < family->patterns.count; i++)
		free(family->patterns.at[i].text);
	rs_array_free(&family->patterns);
}
