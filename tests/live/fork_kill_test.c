/* The tracer is killed at each step of a fork and of its reaping. The test traces the real daemon's
 * system calls for that. Only ptrace changes the target, so a step is the moment before each such
 * call, and the moment after those that set the target going. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "libthread/tracing.h"
#include "tests/support/files.h"
#include "tests/support/forks.h"
#include "tests/support/leaks.h"
#include "tests/support/served.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

struct scenario {
	const char *wait;
	bool signal; /* comes just before the death, to the target and its child */
	bool every_step;
};

struct walk {
	const struct scenario *scenario;
	unsigned step;
	unsigned pokes; /* in a row */
	unsigned poke_stride;
	bool done; /* the capture is over */
	uint64_t request;
};

static bool sets_going(uint64_t request)
{
	return request == PTRACE_SYSCALL || request == PTRACE_CONT || request == PTRACE_INTERRUPT ||
	       request == PTRACE_DETACH;
}

/* Looks at a thread of the tracer that has stopped at a system call. */
static bool is_step(struct walk *walk, pid_t tid)
{
	struct __ptrace_syscall_info info = { 0 };
	struct rs_context call;

	assert_true(rs_trace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, (uintptr_t)&info) > 0);
	assert_true(rs_trace_registers(tid, &call));
	walk->done = call.general.orig_rax == SYS_clone &&
		     !(call.general.rdi & CLONE_THREAD); /* the analyser */
	if (call.general.orig_rax != SYS_ptrace)
		return false;
	walk->request = call.general.rdi;
	if (info.op != PTRACE_SYSCALL_INFO_ENTRY)
		return sets_going(call.general.rdi) && walk->scenario->every_step;
	walk->pokes = call.general.rdi == PTRACE_POKEDATA ? walk->pokes + 1 : 0;
	if (walk->pokes > 0)
		return walk->scenario->every_step && (walk->pokes - 1) % walk->poke_stride == 0;
	return walk->scenario->every_step || sets_going(call.general.rdi) ||
	       call.general.rdi == PTRACE_SETREGS || call.general.rdi == PTRACE_SETSIGMASK;
}

/* Gives the thread that waits there. */
static pid_t run_to_step(struct walk *walk, pid_t target, unsigned last)
{
	for (;;) {
		int status;
		pid_t tid = waitpid(-1, &status, __WALL);

		assert_true(tid > 0 && tid != target);
		if (!WIFSTOPPED(status))
			continue;
		bool at_call = WSTOPSIG(status) == (SIGTRAP | 0x80);

		if (at_call && ((is_step(walk, tid) && walk->step++ == last) || walk->done))
			return tid;
		rs_trace(PTRACE_SYSCALL, tid, 0,
			 at_call || status >> 16 ? 0 : (uintptr_t)WSTOPSIG(status));
	}
}

/* Gives the thread that waits at the next such request. */
static pid_t run_to_request(struct walk *walk, pid_t waiting, pid_t target, uint64_t request)
{
	do {
		rs_trace(PTRACE_SYSCALL, waiting, 0, 0);
		waiting = run_to_step(walk, target, walk->step);
	} while (walk->request != request && !walk->done);
	return waiting;
}

static bool only_zombies_under(pid_t pid)
{
	for (const pid_t *child = children_of(pid); *child; child++)
		if (thread_state(*child) != 'Z')
			return false;
	return true;
}

/* Gives the tracer, which then moves only by run_to_step(). */
static pid_t begin_capture(const struct served *served, const struct target *target)
{
	struct rootscan_client *client = connect_with((struct rootscan_connect_opts){
		.socket_path = served->socket_path, .flags = ROOTSCAN_CONNECT_NONBLOCKING });
	pid_t tracer = newest_child(served->supervisor->pid);

	assert_int_equal(
		rs_trace(PTRACE_SEIZE, tracer, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE), 0);
	assert_int_equal(rs_trace(PTRACE_INTERRUPT, tracer, 0, 0), 0);
	assert_ok(client, rootscan_capture(client, target->pid,
					   OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY,
						   .snapshot = ROOTSCAN_SNAPSHOT_FORK,
						   .max_pause_us = PATIENCE_US)));
	return tracer;
}

static void kill_tracer(pid_t tracer)
{
	assert_int_equal(kill(tracer, SIGKILL), 0);
	for (int status = 0; waitpid(-1, &status, __WALL) != tracer || WIFSTOPPED(status);)
		continue;
}

static struct walk kill_at(const struct scenario *scenario, const struct served *served,
			   const struct target *target, unsigned step)
{
	struct walk walk = { .scenario = scenario, .poke_stride = repetitions(128, 1) };
	pid_t tracer = begin_capture(served, target);

	run_to_step(&walk, target->pid, step);
	if (scenario->signal)
		assert_int_equal(kill(-target->pid, SIGUSR1), 0);
	kill_tracer(tracer);
	return walk;
}

static void every_death_is_survived(void **state)
{
	struct scenario scenario = *(const struct scenario *)*state;
	struct target *target =
		target_start_command(ARGV(target_path("fork_witness"), scenario.wait));
	struct served served = served_start("allow_fork = yes\nmax_connections_per_user = 4096");
	bool spins = strcmp(scenario.wait, "spin") == 0;
	unsigned register_writes = 0;
	unsigned step = 0;
	size_t zombies = 0;

	scenario.every_step |= repetitions(0, 1);
	for (bool done = false; !done; step++) {
		await(spins || thread_state(target->pid) == 'S');
		struct walk walk = kill_at(&scenario, &served, target, step);
		char *reply = NULL;

		/* By its reply, the thread has gone all the way back and has checked itself. */
		assert_int_equal(strtol(prompt(target, '?'), &reply, 10),
				 scenario.signal ? step + 1 : 0);
		if (strcmp(scenario.wait, "sleep") != 0)
			assert_string_equal(reply, " 0");
		assert_untraced(target->pid);
		await(only_zombies_under(target->pid));
		done = walk.done;
		assert_in_range(count_children(target->pid), zombies, zombies + !done);
		zombies = count_children(target->pid);
		register_writes += !done && walk.request == PTRACE_SETREGS;
	}
	print_message("killed at %u steps, of which %zu left a zombie\n", step, zombies);
	/* Four for each call of the target's, and one in the child. A further stop shifts the
	 * count. */
	assert_in_range(register_writes, 7, 18);
	assert_true(zombies > 0);
	assert_declared_leaks(scan_heap_by_fork(connect_private(), target->pid), target);
	assert_int_equal(kill(target->pid, SIGUSR1), 0);
	target_finish(target);
}

/* The stub turns into exit_group at the last moment, as if its file had been written to. */
static void no_other_call_is_let_through(void **state)
{
	static const char other[] = "\xb8\xe7\0\0\0\x0f\x05";
	struct target *target = target_start("fork_witness");
	struct served served = served_start("allow_fork = yes");
	struct walk walk = { .scenario = &(struct scenario){ 0 } };
	RS_AUTO_CLOSE int memory = open(format("/proc/%d/mem", target->pid), O_RDWR | O_CLOEXEC);
	pid_t tracer = begin_capture(&served, target);
	char own[sizeof other];

	(void)state;
	pid_t waiting = run_to_request(&walk, run_to_step(&walk, target->pid, 0), target->pid,
				       PTRACE_SYSCALL);
	off_t stub =
		strtol(strrchr(read_file(format("/proc/%d/syscall", target->pid)), ' '), NULL, 16);

	assert_int_equal(pread(memory, own, sizeof own, stub), sizeof own);
	assert_int_equal(pwrite(memory, other, sizeof other, stub), sizeof other);
	rs_trace(PTRACE_SYSCALL, waiting, 0, 0);
	run_to_step(&walk, target->pid, UINT_MAX);
	kill_tracer(tracer);
	assert_int_equal(pwrite(memory, own, sizeof own, stub), sizeof own);
	assert_string_equal(prompt(target, '?'), "0 0");
	assert_int_equal(count_children(target->pid), 0);
	target_finish(target);
}

struct lateness {
	char command;  /* for the target */
	unsigned stop; /* just before which it gets that: 1 for the fork's, 2 for the reaping's */
	size_t zombies;
};

/* It comes after the filters were read. And no thread runs, to add one, while a call is made. */
static void a_late_filter_is_seen(void **state)
{
	const struct lateness *late = *state;

	require_filter_reading();
	struct target *target = target_start_command(
		ARGV(target_path("fork_filtered"), "0", format("%d", SYS_bpf)));
	struct served served = served_start("allow_fork = yes\nread_filters = yes");
	struct walk walk = { .scenario = &(struct scenario){ .every_step = true },
			     .poke_stride = 128 };
	pid_t tracer = begin_capture(&served, target);
	pid_t waiting = run_to_step(&walk, target->pid, 0);

	if (late->stop == 2) {
		waiting = run_to_request(&walk, waiting, target->pid, PTRACE_DETACH);
		waiting = run_to_request(&walk, waiting, target->pid, PTRACE_SEIZE);
	}
	assert_int_equal(walk.request, PTRACE_SEIZE);
	assert_string_equal(prompt(target, late->command), "done");
	waiting = run_to_request(&walk, waiting, target->pid, PTRACE_SETREGS);
	assert_int_equal(walk.done, late->command != '?');
	if (!walk.done) {
		await_all_threads(target->pid, 't');
		rs_trace(PTRACE_SYSCALL, waiting, 0, 0);
		run_to_step(&walk, target->pid, UINT_MAX);
	}
	kill_tracer(tracer);
	assert_string_equal(prompt(target, '?'), "done");
	assert_int_equal(count_children(target->pid), late->zombies);
	target_finish(target);
}

#define LATE(name, ...) \
	live_test_with(name, a_late_filter_is_seen, (&(struct lateness){ __VA_ARGS__ }))
#define SCENARIO(name, ...) \
	live_test_with(name, every_death_is_survived, (&(struct scenario){ __VA_ARGS__ }))

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO("in read", "read", .every_step = true),
		SCENARIO("in read, with a signal", "read", .signal = true),
		SCENARIO("under a temporary mask", "ppoll", .signal = false),
		SCENARIO("with a restart block", "sleep", .signal = false),
		SCENARIO("in a restartable sequence", "spin", .signal = true),
		live_test(no_other_call_is_let_through),
		LATE("a filter just before the fork", 'c', 1, 0),
		LATE("a filter just before the reaping", 'w', 2, 1),
		LATE("all threads stop for the reaping", '?', 2, 0),
	};

	return cmocka_run_group_tests_name("fork_kill", tests, NULL, NULL);
}
