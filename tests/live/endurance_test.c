/* A listening daemon amid deaths, crowds and long use. ROOTSCAN_TEST_FULL=1 gives the full counts.
 */
#include <ctype.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/util.h"
#include "tests/support/answer.h"
#include "tests/support/code.h"
#include "tests/support/files.h"
#include "tests/support/served.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

enum victim {
	CLIENT,
	ANALYSER,
	SUPERVISOR,
	TRACER, /* last: only its death may leave an EINTR */
	VICTIMS
};

enum question {
	ROOTS,
	LEAKS,
	SITES
};

enum {
	CLIENTS = 64,
	SLACK_KIB = 256
};

static unsigned seed = 1;

static void sleep_up_to(uint64_t us)
{
	usleep((useconds_t)((uint64_t)rand_r(&seed) % us));
}

/* Captures, asks and reads to the end, keeping nothing. Gives the number of records. */
static int inspect(struct rootscan_client *client, pid_t pid, enum question question)
{
	const struct rootscan_record *record;
	int records = 0;
	int status = rootscan_capture(
		client, pid,
		OPTIONS(capture, .flags = question == ROOTS ? 0 : ROOTSCAN_CAPTURE_ALL_MEMORY,
			.sample_us = question == SITES ? 200 * RS_MILLISECOND : 0,
			.budget_ppm = question == SITES ? 1000000 : 0));

	if (status == 0)
		status = question == ROOTS   ? rootscan_ask_roots(client, NULL)
			 : question == LEAKS ? rootscan_ask_leaks(client, NULL)
					     : rootscan_ask_sites(client, NULL);
	while (status >= 0 && (status = rootscan_next(client, &record)) > 0)
		records++;
	return status < 0 ? status : records;
}

/* It prints a line when it has connected, and exits with 0 if all of `rounds` were answered. */
static struct process *start_client(const struct served *served, pid_t pid, enum question question,
				    unsigned rounds)
{
	struct process *process = process_fork();
	struct rootscan_client *client;

	if (process->pid != 0)
		return process;
	int status =
		rootscan_connect(OPTIONS(connect, .socket_path = served->socket_path), &client);

	dprintf(STDOUT_FILENO, "%d\n", status);
	while (status >= 0 && rounds-- > 0)
		status = inspect(client, pid, question);
	if (status < 0)
		dprintf(STDOUT_FILENO, "%s\n", rootscan_error(client));
	_exit(status < 0);
}

static bool is_gone(pid_t pid)
{
	char state = thread_state(pid);

	return state == 0 || state == 'Z';
}

static void discard(struct process *process)
{
	process_finish(process);
	rs_close(&process->output);
}

static const char *configuration_for(enum question question)
{
	return question == SITES ? "allow_blame = yes\nmax_budget = 100%\n" : "";
}

static void kill_one(struct served *served, enum victim victim, pid_t target,
		     enum question question, uint64_t round_us)
{
	await(newest_child(served->supervisor->pid) == 0);
	struct process *client = start_client(served, target, question, UINT32_MAX);

	assert_string_equal(process_read_line(client), "0");
	pid_t pids[VICTIMS] = { [CLIENT] = client->pid,
				[SUPERVISOR] = served->supervisor->pid,
				[TRACER] = newest_child(served->supervisor->pid) };

	sleep_up_to(question == SITES ? round_us : 2 * round_us);
	/* An analyser may have just made way for the next. */
	await((pids[ANALYSER] = newest_child(pids[TRACER]), pids[victim] > 0) &&
	      kill(pids[victim], SIGKILL) == 0);
	if (victim == SUPERVISOR || victim == ANALYSER)
		sleep_up_to(rs_min(round_us, 100 * RS_MILLISECOND));
	kill(client->pid, SIGKILL);
	discard(client);
	await(is_gone(pids[TRACER]) && (pids[ANALYSER] == 0 || is_gone(pids[ANALYSER])));
	for (const pid_t *tid = thread_ids(target); *tid; tid++)
		await(thread_tracer(*tid) == 0 && tolower(thread_state(*tid)) != 't');
	if (question == SITES)
		await(count_changed_code(target) == 0);
	if (victim == SUPERVISOR) {
		discard(served->supervisor);
		*served = served_start(configuration_for(question));
	}
}

/* Kills each of the first `victims` in turn. */
static void kill_many(pid_t target, enum question question, unsigned victims, unsigned count)
{
	struct served served = served_start(configuration_for(question));
	unsigned rounds = question == SITES ? 1 : 2;
	uint64_t began = rs_now_us();

	assert_int_equal(process_finish(start_client(&served, target, question, rounds)), 0);
	uint64_t round_us = (rs_now_us() - began) / rounds;

	for (unsigned i = 0; i < count; i++)
		kill_one(&served, (enum victim)(i % victims), target, question, round_us);
	assert_true(inspect(served_connect(&served), target, question == ROOTS ? ROOTS : LEAKS) >
		    0);
	print_message("%u kills\n", count);
}

static void kills_lose_no_signal(void **state)
{
	struct target *target = target_start("signal_storm");

	(void)state;
	kill_many(target->pid, ROOTS, VICTIMS, repetitions(40, 500));
	target_finish(target);
}

static void kills_end_no_wait(void **state)
{
	struct target *target = target_start("waits");

	(void)state;
	kill_many(target->pid, ROOTS, TRACER, repetitions(21, 210));
	rs_close(&target->process->input);
	assert_string_equal(process_read_line(target->process), "eintr 0");
	target_finish(target);

	target = target_start("waits");
	kill_many(target->pid, ROOTS, VICTIMS, repetitions(20, 200));
	await_all_threads(target->pid, 'S');
	target_finish(target);
}

static const char *heap_digest(pid_t pid)
{
	return output_of(ARGV("sh", "-c",
			      "\"$0\" leaks --private --json --blocks $1 | grep '\"block\"' | sort",
			      build_path("rootscan"), format("%d", pid)));
}

static void kills_change_no_heap(void **state)
{
	struct target *target = target_start("cycles");

	(void)state;
	assert_int_equal(setenv("ROOTSCAND", build_path("rootscand"), 1), 0);
	const char *before = heap_digest(target->pid);

	assert_contains(before, "leaked");
	kill_many(target->pid, LEAKS, VICTIMS, repetitions(8, 100));
	assert_string_equal(heap_digest(target->pid), before);
	target_finish(target);
}

static void kills_leave_no_probe(void **state)
{
	require_root();
	struct target *target = target_start("signed_blocks");

	(void)state;
	kill_many(target->pid, SITES, VICTIMS, repetitions(VICTIMS, 500));
	target_finish(target);
}

enum fate {
	EXITS,
	EXECUTES,
	FORKS,
	IS_KILLED
};

/* On a second thread, which a stop reaches last. */
static void *meet_fate(void *argument)
{
	enum fate fate = *(const enum fate *)argument;
	int status = 0;

	dprintf(STDOUT_FILENO, "ready\n");
	sleep_up_to(10 * RS_MILLISECOND);
	for (int i = 0; fate == FORKS && status == 0 && i < 10; i++) {
		if (fork() == 0)
			_exit(0);
		wait(&status);
	}
	if (fate == EXECUTES)
		execlp("sleep", "sleep", "0.005", NULL);
	if (fate == IS_KILLED)
		kill(getpid(), SIGKILL);
	_exit(fate == EXECUTES || status != 0);
}

static void a_target_meets_its_fate_amid_captures(void **state)
{
	const enum fate *fate = *state;
	struct served served = served_start("");
	struct rootscan_client *client = served_connect(&served);

	for (unsigned left = repetitions(10, 100); left > 0; left--) {
		struct process *target = process_fork();
		pthread_t thread;
		int status;

		rand_r(&seed);
		if (target->pid == 0)
			_exit(pthread_create(&thread, NULL, meet_fate, *state) ||
			      pthread_join(thread, NULL));
		assert_string_equal(process_read_line(target), "ready");
		await((status = inspect(client, target->pid, ROOTS)) < 0 &&
		      status != ROOTSCAN_EBUSY);
		assert_status(client, status, ROOTSCAN_ENOPROCESS);
		assert_int_equal(process_finish(target), *fate == IS_KILLED ? 128 + SIGKILL : 0);
		rs_close(&target->output);
	}
	assert_null(strstr(served_log(&served), "killed by signal"));
}

static size_t finished_requests(const struct served *served, const char *request)
{
	char *log = served_log(served);
	size_t count = 0;

	for (const char *line; (line = strsep(&log, "\n"));)
		count += strstr(line, request) && strstr(line, " outcome=");
	return count;
}

static void many_clients_share_a_target_and_some_never_read(void **state)
{
	struct served served = served_start("");
	struct target *target = target_start("waits");
	struct process *readers[CLIENTS];
	size_t count = 0;

	(void)state;
	for (int i = 0; i < CLIENTS / 4; i++) {
		struct rootscan_client *deaf = served_connect(&served);

		/* More than a socket holds. */
		assert_ok(deaf,
			  rootscan_capture(deaf, target->pid,
					   OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY)));
		assert_ok(
			deaf,
			rootscan_ask_roots(
				deaf, OPTIONS(roots, .flags = ROOTSCAN_ASK_ALL_SOURCES,
					      .targets = &(struct rootscan_range){ 0, UINT64_MAX },
					      .target_count = 1)));
	}
	while (count < CLIENTS - CLIENTS / 4)
		readers[count++] = start_client(&served, target->pid, ROOTS, repetitions(3, 20));
	for (size_t i = 0; i < count; i++) {
		assert_string_equal(read_to_end(readers[i]->output), "0\n");
		assert_int_equal(process_finish(readers[i]), 0);
	}
	/* Those answers are still stuck. */
	assert_in_range(finished_requests(&served, "request=ROOTS"), 1, count * repetitions(3, 20));
	assert_untraced(target->pid);
	rs_close(&target->process->input);
	assert_string_equal(process_read_line(target->process), "eintr 0");
}

struct usage {
	uint64_t kib[3];
	size_t descriptors[3];
};

static struct usage usage_of(const struct served *served)
{
	struct usage usage;
	pid_t pid = served->supervisor->pid;

	/* The tracers of other connections end by themselves. */
	await(occurrences(read_file(format("/proc/%d/task/%d/children", pid, pid)), " ") == 1);
	for (size_t i = 0; i < RS_COUNT(usage.kib); i++, pid = newest_child(pid)) {
		usage.kib[i] = status_number(pid, "VmData", 10) + status_number(pid, "RssAnon", 10);
		usage.descriptors[i] = occurrences(descriptors_of(pid), "\n");
	}
	return usage;
}

/* Of each ten requests, two are on a connection of their own, one is refused, and three go to the
 * last analyser. */
static void keep_asking(const struct served *served, struct rootscan_client *client, pid_t pid,
			unsigned requests)
{
	for (unsigned i = 0; i < requests / 10; i++) {
		struct rootscan_client *brief;

		assert_int_equal(
			rootscan_connect(OPTIONS(connect, .socket_path = served->socket_path),
					 &brief),
			0);
		assert_true(inspect(brief, pid, ROOTS) > 0);
		rootscan_close(brief);
		assert_status(client, rootscan_capture(client, INT32_MAX, NULL),
			      ROOTSCAN_ENOPROCESS);
		assert_true(inspect(client, pid, LEAKS) > 0 && inspect(client, pid, ROOTS) > 0);
	}
	for (unsigned i = 0; i < requests / 10 * 3; i++)
		ask_roots(client, OPTIONS(roots, .flags = ROOTSCAN_ASK_FRAMES));
}

static void memory_and_descriptors_stay_flat(void **state)
{
	(void)state;
	require_root(); /* to list the descriptors of an analyser */
	struct served served = served_start("");
	struct target *target = target_start("waits");
	struct rootscan_client *client = served_connect(&served);

	keep_asking(&served, client, target->pid, 100);
	struct usage before = usage_of(&served);

	keep_asking(&served, client, target->pid, repetitions(300, 10000));
	struct usage after = usage_of(&served);

	for (size_t i = 0; i < RS_COUNT(after.kib); i++) {
		print_message("process %zu: %zu to %zu KiB, %zu descriptors\n", i,
			      (size_t)before.kib[i], (size_t)after.kib[i], after.descriptors[i]);
		assert_int_equal(after.descriptors[i], before.descriptors[i]);
#ifndef __SANITIZE_ADDRESS__ /* which sets freed memory aside */
		assert_in_range(after.kib[i], 1, before.kib[i] + SLACK_KIB);
#endif
	}
}

static void expect_limit(struct rootscan_client *client, pid_t pid,
			 const struct rootscan_capture_opts *opts, const char *key)
{
	assert_status(client, rootscan_capture(client, pid, opts), ROOTSCAN_ELIMIT);
	assert_contains(rootscan_error(client), key);
}

static void limits_refuse_before_any_stop(void **state)
{
	static const struct rootscan_range ranges[1024];
	struct served served =
		served_start("max_pause = 1s\nmax_memory = 12MiB\nmax_message = 4KiB\n");
	struct target *target = target_start("cycles");
	struct rootscan_client *client = served_connect(&served);

	(void)state;
	expect_limit(client, target->pid, OPTIONS(capture, .max_pause_us = RS_SECOND + 1),
		     "max_pause");
	expect_limit(client, target->pid, OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY),
		     "max_memory");
	expect_limit(client, target->pid,
		     OPTIONS(capture, .ranges = ranges, .range_count = RS_COUNT(ranges)),
		     "max_message");
	assert_int_equal(occurrences(served_log(&served), " pause_us=0 "), 3);
	assert_true(inspect(client, target->pid, ROOTS) > 0);
}

static void an_idle_client_is_told_why_it_was_dropped(void **state)
{
	struct served served = served_start("idle_timeout = 100ms\n");
	struct rootscan_client *client = served_connect(&served);

	(void)state;
	await(newest_child(served.supervisor->pid) == 0);
	expect_limit(client, served.supervisor->pid, NULL, "0.1 s without a request");
}

int main(void)
{
	static const enum fate fates[] = { EXITS, EXECUTES, FORKS, IS_KILLED };
	const struct CMUnitTest tests[] = {
		live_test(kills_lose_no_signal),
		live_test(kills_end_no_wait),
		live_test(kills_change_no_heap),
		live_test(kills_leave_no_probe),
		live_test_with("a_target_exits", a_target_meets_its_fate_amid_captures,
			       &fates[EXITS]),
		live_test_with("a_target_executes", a_target_meets_its_fate_amid_captures,
			       &fates[EXECUTES]),
		live_test_with("a_target_forks", a_target_meets_its_fate_amid_captures,
			       &fates[FORKS]),
		live_test_with("a_target_is_killed", a_target_meets_its_fate_amid_captures,
			       &fates[IS_KILLED]),
		live_test(many_clients_share_a_target_and_some_never_read),
		live_test(memory_and_descriptors_stay_flat),
		live_test(limits_refuse_before_any_stop),
		live_test(an_idle_client_is_told_why_it_was_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
