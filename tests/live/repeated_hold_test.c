/* One connection that holds a process again and again answers as a new one would. */
#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/util.h"
#include "libthread/proc.h"
#include "libthread/roster.h"
#include "tests/support/answer.h"
#include "tests/support/files.h"
#include "tests/support/served.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

/* As tests/targets/mutator.c has them. */
enum {
	WORKERS = 8,
	PLAIN = 0,
	DEEP = 1 * WORKERS,
	FIBER = 2 * WORKERS,
	SIGNAL = 3 * WORKERS,
	PLUGIN_CALL = 4 * WORKERS,
	ENDED = 5 * WORKERS,
	TOGGLES = 6 * WORKERS
};

enum {
	WARM = 3, /* holds, after which all is kept that ever is */
	USER = 60001
};

struct scene {
	struct served daemon;
	struct rootscan_client *client;
	struct target *target;
	pid_t tracer;
	uint64_t tokens; /* their address */
};

static int suspend(struct rootscan_client *client, pid_t pid)
{
	return rootscan_suspend(client, pid, OPTIONS(capture, .max_pause_us = 2 * PATIENCE_US));
}

static void warm_up(struct rootscan_client *client, pid_t pid)
{
	for (int i = 0; i < WARM; i++) {
		assert_ok(client, suspend(client, pid));
		assert_ok(client, rootscan_resume(client, NULL));
	}
}

static struct scene scene_with(const char *plugin)
{
	struct scene scene = { .daemon = served_start(""),
			       .target =
				       target_start_command(ARGV(target_path("mutator"), plugin)) };

	scene.client = served_connect(&scene.daemon);
	scene.tracer = newest_child(scene.daemon.supervisor->pid);
	scene.tokens = target_fact(scene.target, "tokens")->first;
	warm_up(scene.client, scene.target->pid);
	return scene;
}

static struct scene scene_start(void)
{
	return scene_with(target_path("mutator.so"));
}

static void order(const struct scene *scene, int step)
{
	assert_int_equal(write(scene->target->process->input, &(char){ (char)step }, 1), 1);
}

static void take(struct scene *scene, int step)
{
	order(scene, step);
	const char *line = process_read_line(scene->target->process);

	assert_non_null(line);
	if (step != 'x')
		return;
	scene->tokens = strtoull(strchr(line, ' '), NULL, 0);
	assert_string_equal(process_read_line(scene->target->process), "ready");
}

static bool has_root(const struct answer *answer, uint64_t value)
{
	for (size_t i = 0; i < answer->roots.count; i++)
		if (answer->roots.at[i].value == value)
			return true;
	return false;
}

/* One hold, which must find every token that is held. */
static const struct answer *collect(const struct scene *scene, struct rootscan_client *client,
				    uint64_t flags)
{
	const struct rootscan_range any = { 1, UINT64_C(1) << 47 };
	uint64_t tokens[WORKERS];

	assert_ok(client, suspend(client, scene->target->pid));
	const struct answer *answer = ask_roots(
		client, OPTIONS(roots, .flags = flags, .targets = &any, .target_count = 1));

	assert_ok(client, rootscan_read(client, scene->tokens, tokens, sizeof tokens));
	assert_ok(client, rootscan_resume(client, NULL));
	for (size_t i = 0; i < WORKERS; i++)
		assert_true(tokens[i] == 0 || has_root(answer, tokens[i]));
	return answer;
}

/* Without the registers, of which a restarted call may change some. */
static char *describe(const struct answer *answer)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fprintf(out, "%s\n", answer->summary.name);
	for (size_t i = 0; i < answer->threads.count; i++)
		fprintf(out, "%d %s: %s\n", answer->threads.at[i].tid, answer->threads.at[i].name,
			call_chain(answer, (uint64_t)answer->threads.at[i].tid));
	for (const struct rootscan_stack *stack = answer->stacks.at;
	     stack < rs_array_end(&answer->stacks); stack++)
		fprintf(out, "%u %lx-%lx\n", stack->kind, stack->start, stack->end);
	for (const struct rootscan_root *root = answer->roots.at;
	     root < rs_array_end(&answer->roots); root++)
		/* The kernel notes in a TCB which CPU the thread last ran on. */
		if (root->slot != 0 && root->value >> 40 != 0)
			fprintf(out, "%d %lx %lx\n", root->tid, root->slot, root->value);
	fclose(out);
	return defer(free, text);
}

static const struct answer *collect_as_afresh(const struct scene *scene)
{
	struct rootscan_client *fresh = NULL;

	assert_ok(fresh,
		  rootscan_connect(OPTIONS(connect, .socket_path = scene->daemon.socket_path),
				   &fresh));
	await_all_threads(scene->target->pid, 'S');
	const struct answer *answer = collect(scene, scene->client, ROOTSCAN_ASK_FRAMES);

	await_all_threads(scene->target->pid, 'S');
	const char *expected = describe(collect(scene, fresh, ROOTSCAN_ASK_FRAMES));

	rootscan_close(fresh);
	assert_string_equal(describe(answer), expected);
	return answer;
}

static void threads_and_stacks_change_under_one_analyser(void **state)
{
	static const int steps[] = { PLAIN,      PLAIN,     DEEP,      'n', FIBER + 1,
				     SIGNAL + 2, ENDED + 3, 'm',       'm', ENDED + 3,
				     FIBER + 1,  DEEP + 3,  ENDED + 1, 'm' };
	struct scene scene = scene_start();
	pid_t analyser = newest_child(scene.tracer);

	(void)state;
	for (size_t i = 0; i < RS_COUNT(steps); i++) {
		take(&scene, steps[i]);
		collect_as_afresh(&scene);
		assert_int_equal(newest_child(scene.tracer), analyser);
	}
}

static void random_steps_change_no_answer(void **state)
{
	struct scene scene = scene_start();
	unsigned seed = 16;

	(void)state;
	for (unsigned left = repetitions(25, 250); left > 0; left--) {
		for (int steps = rand_r(&seed) % 4; steps >= 0; steps--) {
			int step = rand_r(&seed) % (TOGGLES + 8);

			take(&scene, step < TOGGLES ? step : "mmmmmnnx"[step - TOGGLES]);
		}
		collect_as_afresh(&scene);
	}
}

static void no_root_is_missed_amid_the_changes(void **state)
{
	struct scene scene = scene_start();

	(void)state;
	order(&scene, 'r');
	for (unsigned left = repetitions(150, 5000); left > 0; left--)
		collect(&scene, scene.client, 0);
	assert_untraced(scene.target->pid);
}

static bool calls(const struct answer *answer, const char *function)
{
	for (size_t i = 0; i < answer->frames.count; i++)
		if (strcmp(answer->frames.at[i].function, function) == 0)
			return true;
	return false;
}

/* In place, so that the next load has the same inode, size and address. */
static void rename_in(const char *path, const char *from, const char *to)
{
	RS_AUTO_CLOSE int fd = open(path, O_RDWR);
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	const char *bytes = read_to_end(fd);

	for (size_t at = 0; at + strlen(from) <= (size_t)status.st_size; at++)
		if (memcmp(bytes + at, from, strlen(from)) == 0)
			assert_int_equal(pwrite(fd, to, strlen(to), (off_t)at), strlen(to));
}

static void a_library_is_loaded_rewritten_and_unloaded(void **state)
{
	const char *plugin = format("%s/plugin.so", temporary_folder());

	(void)state;
	output_of(ARGV("cp", target_path("mutator.so"), plugin));
	struct scene scene = scene_with(plugin);

	/* From then on, the thread's stack and heap are there, and do not move the library. */
	for (int i = 0; i < 3; i++)
		take(&scene, PLUGIN_CALL);
	assert_true(calls(collect_as_afresh(&scene), "first_build"));
	take(&scene, PLUGIN_CALL);
	rename_in(plugin, "first_build", "other_build");
	take(&scene, PLUGIN_CALL);
	assert_true(calls(collect_as_afresh(&scene), "other_build"));
	take(&scene, PLUGIN_CALL);
	collect_as_afresh(&scene);
	assert_null(strstr(descriptors_of(scene.tracer), plugin));
}

static void an_analyser_sees_one_program_only(void **state)
{
	struct scene scene = scene_start();
	struct target *other = target_start("red_zone");
	pid_t first = newest_child(scene.tracer);

	(void)state;
	take(&scene, 'x');
	collect_as_afresh(&scene);
	pid_t second = newest_child(scene.tracer);

	assert_int_not_equal(second, first);
	assert_ok(scene.client, suspend(scene.client, other->pid));
	assert_declared_roots(ask_roots(scene.client, NULL), other);
	assert_int_equal(thread_state(first), 0);
	assert_int_equal(thread_state(second), 0);
}

static void a_killed_analyser_is_replaced(void **state)
{
	struct scene scene = scene_start();
	pid_t analyser = newest_child(scene.tracer);

	(void)state;
	assert_int_equal(kill(analyser, SIGKILL), 0);
	await(thread_state(analyser) == 'Z');
	collect_as_afresh(&scene);
}

static void end_child(void *pid)
{
	kill(*(pid_t *)pid, SIGKILL);
	waitpid(*(pid_t *)pid, NULL, 0);
}

static void a_reused_pid_is_another_process(void **state)
{
	(void)state;
	require_root();
	struct scene scene = scene_start();
	pid_t *pid = allocate(sizeof *pid);
	struct clone_args same_pid = { .exit_signal = SIGCHLD,
				       .set_tid = (uintptr_t)&scene.target->pid,
				       .set_tid_size = 1 };
	pid_t analyser = newest_child(scene.tracer);

	target_finish(scene.target);
	*pid = (pid_t)syscall(SYS_clone3, &same_pid, sizeof same_pid);
	while (*pid == 0)
		pause();
	if (*pid < 0)
		skip();
	defer(end_child, pid);
	assert_ok(scene.client, suspend(scene.client, *pid));
	assert_contains(ask_threads(scene.client, NULL)->summary.name, "repeated_hold");
	assert_int_equal(thread_state(analyser), 0);
}

static void close_target(void *target)
{
	rs_target_close(target);
}

static void a_reused_thread_id_is_another_thread(void **state)
{
	struct scene scene = scene_start();
	struct rs_target *target = allocate(sizeof *target);
	RS_CLEANUP(rs_roster_free) struct rs_roster roster = { 0 };
	struct rs_thread thread = { 0 };
	struct rs_threads one = { .at = &thread, .count = 1 };
	pid_t pid = scene.target->pid;
	struct rs_error err;

	(void)state;
	assert_int_equal(rs_target_open(target, pid, pid, 0, &err), RS_OK);
	defer(close_target, target);
	take(&scene, PLAIN);
	pid_t ended = thread.tid = thread_ids(pid)[1];

	assert_int_equal(rs_roster_call(&roster, target, &one), RS_OK);
	take(&scene, PLAIN);
	take(&scene, 'n');
	await(thread_state(ended) == 0);
	thread.tid = roster.at[0].tid = pid; /* as if the kernel had given its id to this one */
	assert_int_equal(rs_roster_call(&roster, target, &one), RS_OK);
	assert_int_equal(thread.tid, pid);
	assert_string_equal(thread.name, "name 1");
}

static bool become_user(void)
{
	return setgroups(0, NULL) == 0 && setresgid(USER, USER, USER) == 0 &&
	       setresuid(USER, USER, USER) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0;
}

/* Each byte from `orders` turns it from dumpable to not, or back. */
static void toggle_dumpability(int orders, int replies)
{
	char byte;

	for (int dumpable = 0; read(orders, &byte, 1) == 1; dumpable ^= 1)
		if (prctl(PR_SET_DUMPABLE, dumpable) < 0 || write(replies, &byte, 1) != 1)
			break;
	_exit(0);
}

static bool holds_give(struct rootscan_client *client, pid_t pid, int expected)
{
	/* After a refusal, not even the last image answers. */
	int afterwards = expected == ROOTSCAN_OK ? ROOTSCAN_OK : ROOTSCAN_EINVAL;

	for (int i = 0; i < WARM; i++)
		if (suspend(client, pid) != expected ||
		    rootscan_resume(client, NULL) != afterwards ||
		    rootscan_read(client, 0, NULL, 0) != afterwards)
			return false;
	return true;
}

/* Gives the number of the step that failed, or 0. */
static int hold_until_undumpable(const char *socket_path)
{
	struct rootscan_client *client;
	int orders[2];
	int replies[2];
	char byte = 0;

	if (!become_user() || pipe(orders) < 0 || pipe(replies) < 0)
		return 1;
	pid_t pid = fork();

	if (pid == 0)
		toggle_dumpability(orders[0], replies[1]);
	if (pid < 0 || rootscan_connect(OPTIONS(connect, .socket_path = socket_path), &client) < 0)
		return 2;
	for (int round = 0; round < 3; round++)
		if (!holds_give(client, pid, round == 1 ? ROOTSCAN_EDENIED : ROOTSCAN_OK) ||
		    write(orders[1], &byte, 1) != 1 || read(replies[0], &byte, 1) != 1)
			return 3 + round;
	return kill(pid, SIGKILL);
}

static void each_hold_is_judged(void **state)
{
	(void)state;
	require_root();
	struct served daemon = served_start("");
	struct process *user = process_fork();

	if (user->pid == 0)
		_exit(hold_until_undumpable(daemon.socket_path));
	assert_int_equal(process_finish(user), 0);
	assert_int_equal(occurrences(served_log(&daemon), "outcome=denied"), WARM);
}

static void *wait_for_ever(void *unused)
{
	while (pause() < 0)
		continue;
	return unused;
}

/* As the first process of its namespace. Gives the number of the step that failed, or 0. */
static int hold_own_two_threads(const char *socket_path)
{
	const struct rootscan_record *record;
	struct rootscan_client *client;
	pthread_t thread;

	if (pthread_create(&thread, NULL, wait_for_ever, NULL) != 0 ||
	    rootscan_connect(OPTIONS(connect, .socket_path = socket_path), &client) < 0)
		return 1;
	for (int i = 0; i < WARM; i++) {
		pid_t sum = 0;

		if (suspend(client, 1) < 0 || rootscan_resume(client, NULL) < 0 ||
		    rootscan_ask_threads(client, NULL) < 0)
			return 2;
		while (rootscan_next(client, &record) > 0)
			if (record->type == ROOTSCAN_RECORD_THREAD &&
			    record->thread->name[0] != '\0')
				sum += record->thread->tid;
		if (sum != 1 + 2)
			return 3;
	}
	return 0;
}

static void ids_stay_those_of_the_clients_namespace(void **state)
{
	(void)state;
	require_root();
	struct served daemon = served_start("");
	struct process *outside = process_fork();
	int status = -1;

	if (outside->pid == 0) {
		if (unshare(CLONE_NEWPID) == 0 && fork() == 0)
			_exit(hold_own_two_threads(daemon.socket_path));
		wait(&status);
		_exit(status == 0 ? 0 : EXIT_FAILURE);
	}
	assert_int_equal(process_finish(outside), 0);
}

static void a_thread_that_cannot_stop_is_let_go_each_time(void **state)
{
	struct target *target = target_start("vfork_parent");
	struct rootscan_client *client = connect_private();

	(void)state;
	warm_up(client, target->pid);
	assert_untraced(target->pid);
	target_finish(target);
}

struct rival {
	int lock;
	pid_t stuck;
	pid_t tracer; /* of that thread, when the turn came */
};

static void *await_turn(void *argument)
{
	struct rival *rival = argument;

	rival->tracer = flock(rival->lock, LOCK_EX) == 0 ? thread_tracer(rival->stuck) : -1;
	return NULL;
}

static void the_next_turn_finds_no_stuck_thread_traced(void **state)
{
	struct target *target = target_start("vfork_parent");
	struct rootscan_client *client = connect_private();
	struct rival rival = { .stuck = (pid_t)target_fact(target, "stuck")->first };
	pthread_t thread;

	(void)state;
	for (int i = 0; i < WARM; i++) {
		RS_AUTO_CLOSE int lock =
			rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/%d/task", target->pid);

		rival.lock = lock;
		assert_ok(client, suspend(client, target->pid));
		assert_int_equal(pthread_create(&thread, NULL, await_turn, &rival), 0);
		int status = rootscan_resume(client, NULL);

		assert_int_equal(pthread_join(thread, NULL), 0);
		assert_ok(client, status);
		assert_int_equal(rival.tracer, 0);
	}
	target_finish(target);
}

/* The tracer's two threads then share the reading. */
static void many_threads_keep_their_roots(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("many_threads"), "80"));
	struct rootscan_client *client = connect_private();
	uint64_t first = target_fact(target, "marks")->first;
	const struct rootscan_range marks = { first, first + target_fact(target, "marks")->second };

	(void)state;
	for (unsigned left = repetitions(10, 500); left > 0; left--) {
		assert_ok(client, rootscan_suspend(client, target->pid,
						   OPTIONS(capture, .max_pause_us = PATIENCE_US,
							   .jobs = 2)));
		const struct answer *answer =
			ask_roots(client, OPTIONS(roots, .targets = &marks, .target_count = 1));

		assert_ok(client, rootscan_resume(client, NULL));
		for (uint64_t mark = marks.start; mark < marks.end; mark++)
			assert_true(has_root(answer, mark));
	}
	target_finish(target);
}

static bool has_our_cpus(pid_t pid)
{
	cpu_set_t ours;
	cpu_set_t theirs;

	assert_int_equal(sched_getaffinity(0, sizeof ours, &ours), 0);
	for (const pid_t *tid = thread_ids(pid); *tid != 0; tid++)
		if (sched_getaffinity(*tid, sizeof theirs, &theirs) == 0 &&
		    !CPU_EQUAL(&ours, &theirs))
			return false;
	return true;
}

static void nothing_stays_bound_to_one_cpu(void **state)
{
	struct scene scene = scene_start();

	(void)state;
	await(has_our_cpus(scene.tracer) && has_our_cpus(newest_child(scene.tracer)));
	assert_ok(scene.client, suspend(scene.client, scene.target->pid));
	assert_true(has_our_cpus(scene.target->pid));
	assert_int_equal(kill(newest_child(scene.tracer), SIGKILL), 0);
	assert_status(scene.client, rootscan_read(scene.client, scene.tokens, &(char){ 0 }, 1),
		      ROOTSCAN_EDAEMON);
	assert_true(has_our_cpus(scene.tracer));
}

static void a_debugger_can_attach_between_holds(void **state)
{
	struct scene scene = scene_start();
	pid_t pid = scene.target->pid;

	(void)state;
	assert_untraced(pid);
	assert_int_equal(ptrace(PTRACE_ATTACH, pid, NULL, NULL), 0);
	assert_int_equal(waitpid(pid, NULL, 0), pid);
	assert_status(scene.client, suspend(scene.client, pid), ROOTSCAN_EBUSY);
	assert_int_equal(ptrace(PTRACE_DETACH, pid, NULL, NULL), 0);
	collect_as_afresh(&scene);
}

static void a_later_lease_ends_too(void **state)
{
	struct scene scene = scene_start();
	pid_t pid = scene.target->pid;

	assert_ok(scene.client, rootscan_suspend(scene.client, pid,
						 OPTIONS(capture, .max_pause_us = RS_SECOND / 4)));
	if (*state)
		assert_int_equal(kill(scene.tracer, SIGSTOP), 0);
	take(&scene, 'n');
	await(thread_tracer(pid) == 0);
	assert_status(scene.client, rootscan_resume(scene.client, NULL),
		      *state ? ROOTSCAN_EDAEMON : ROOTSCAN_EEXPIRED);
	if (!*state)
		collect_as_afresh(&scene);
}

static void a_target_killed_in_a_later_hold_can_be_reaped(void **state)
{
	struct scene scene = scene_start();

	(void)state;
	take(&scene, PLAIN);
	assert_ok(scene.client, suspend(scene.client, scene.target->pid));
	assert_int_equal(kill(scene.target->pid, SIGKILL), 0);
	assert_int_equal(process_finish(scene.target->process), 128 + SIGKILL);
	assert_status(scene.client, rootscan_resume(scene.client, NULL), ROOTSCAN_ENOPROCESS);
	assert_status(scene.client, suspend(scene.client, scene.target->pid), ROOTSCAN_ENOPROCESS);
}

static void large_images_leave_no_memory_behind(void **state)
{
	static uint8_t large[48 * RS_MIB];
	struct served daemon = served_start("");
	struct rootscan_client *client = served_connect(&daemon);
	pid_t tracer = newest_child(daemon.supervisor->pid);
	struct process *process = process_fork();

	(void)state;
	if (process->pid == 0) {
		memset(large, 1, sizeof large);
		_exit(write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, large, 1) != 0);
	}
	assert_non_null(process_read_line(process));
	warm_up(client, process->pid);
	/* The first fits in what is shared with the analyser, and the second does not. */
	for (size_t size = sizeof large / 6; size <= sizeof large; size *= 6) {
		struct rootscan_range range = { (uintptr_t)large, (uintptr_t)large + size };
		uint8_t last = 0;

		assert_ok(client, rootscan_suspend(client, process->pid,
						   OPTIONS(capture, .max_pause_us = PATIENCE_US,
							   .ranges = &range, .range_count = 1)));
		assert_ok(client, rootscan_resume(client, NULL));
		assert_ok(client, rootscan_read(client, range.end - 1, &last, 1));
		assert_int_equal(last, 1);
		warm_up(client, process->pid);
		assert_in_range(status_number(tracer, "RssShmem", 10), 1, 1024);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(threads_and_stacks_change_under_one_analyser),
		live_test(random_steps_change_no_answer),
		live_test(no_root_is_missed_amid_the_changes),
		live_test(a_library_is_loaded_rewritten_and_unloaded),
		live_test(an_analyser_sees_one_program_only),
		live_test(a_killed_analyser_is_replaced),
		live_test(a_reused_pid_is_another_process),
		live_test(a_reused_thread_id_is_another_thread),
		live_test(each_hold_is_judged),
		live_test(ids_stay_those_of_the_clients_namespace),
		live_test(a_thread_that_cannot_stop_is_let_go_each_time),
		live_test(the_next_turn_finds_no_stuck_thread_traced),
		live_test(many_threads_keep_their_roots),
		live_test(nothing_stays_bound_to_one_cpu),
		live_test(a_debugger_can_attach_between_holds),
		live_test(a_later_lease_ends_too),
		live_test_with("a_later_lease_ends_a_stopped_tracer", a_later_lease_ends_too,
			       "stop"),
		live_test(a_target_killed_in_a_later_hold_can_be_reaped),
		live_test(large_images_leave_no_memory_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
