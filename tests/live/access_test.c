/* Who may inspect what, with real users and a listening daemon. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/util.h"
#include "libthread/proc.h"
#include "tests/support/answer.h"
#include "tests/support/files.h"
#include "tests/support/served.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

enum {
	ANN = 60001,
	BOB = 60002,
	MANY_GROUPS = 4000
};

#define CAN(name) (UINT64_C(1) << CAP_##name)
#define USER(id) .uid = (id), .gid = (id)

struct persona {
	uid_t uid, saved_uid; /* a saved id of 0 stands for the same */
	gid_t gid, saved_gid;
	uint64_t capabilities;
	bool not_ambient;
	bool undumpable;
	bool own_namespace; /* of users, as its root */
	bool powerless;     /* there */
};

static const struct persona ann = { USER(ANN) };

/* For children, which cannot assert. */
static void must(bool done)
{
	if (!done) {
		dprintf(STDOUT_FILENO, "setting up failed: %s\n", strerror(errno));
		_exit(EXIT_FAILURE);
	}
}

static void put(const char *path, const char *text)
{
	RS_AUTO_CLOSE int fd = open(path, O_WRONLY);

	must(write(fd, text, strlen(text)) > 0);
}

static void keep_capabilities(uint64_t wanted, bool ambient)
{
	cap_t set = cap_init();

	for (cap_value_t bit = 0; bit < 64; bit++)
		for (cap_flag_t flag = CAP_EFFECTIVE; flag <= CAP_INHERITABLE; flag++)
			if (wanted >> bit & 1)
				cap_set_flag(set, flag, 1, &bit, CAP_SET);
	must(cap_set_proc(set) == 0);
	for (cap_value_t bit = 0; ambient && bit < 64; bit++)
		must(!(wanted >> bit & 1) || cap_set_ambient(bit, CAP_SET) == 0);
	cap_free(set);
}

static void become(const struct persona *who)
{
	if (who->uid != 0) {
		must(prctl(PR_SET_KEEPCAPS, 1) == 0 && setgroups(0, NULL) == 0);
		must(setresgid(who->gid, who->gid, who->saved_gid ? who->saved_gid : who->gid) ==
		     0);
		must(setresuid(who->uid, who->uid, who->saved_uid ? who->saved_uid : who->uid) ==
		     0);
		keep_capabilities(who->capabilities, !who->not_ambient);
	}
	must(prctl(PR_SET_DUMPABLE, 1) == 0);
	if (who->own_namespace) {
		must(unshare(CLONE_NEWUSER) == 0);
		put("/proc/self/setgroups", "deny");
		put("/proc/self/uid_map", format("0 %u 1", who->uid));
		put("/proc/self/gid_map", format("0 %u 1", who->gid));
	}
	if (who->powerless)
		keep_capabilities(0, false);
	must(prctl(PR_SET_DUMPABLE, !who->undumpable) == 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void say_ready_and_wait(void)
{
	char go;

	dprintf(STDOUT_FILENO, "ready\n");
	if (read(STDIN_FILENO, &go, 1) != 1)
		_exit(0);
}

static void expect_ready(const struct process *process)
{
	assert_contains(process_read_line(process), "ready");
}

static void let_go_on(const struct process *process)
{
	assert_int_equal(write(process->input, "", 1), 1);
}

/* Returns in the child too. */
static struct process *fork_as(const struct persona *who)
{
	struct process *process = process_fork();

	if (process->pid == 0)
		become(who);
	return process;
}

/* Once let go on, it executes `program`. */
static struct process *start_idle(const struct persona *who, const char *program)
{
	struct process *process = fork_as(who);

	if (process->pid == 0) {
		say_ready_and_wait();
		must(program && execl(program, program, NULL) == 0);
	}
	expect_ready(process);
	return process;
}

static void print_outcome(const struct rootscan_client *client, int status)
{
	dprintf(STDOUT_FILENO, "%s%s\n",
		status == 0                  ? "allowed"
		: status == ROOTSCAN_EDENIED ? "denied: "
					     : "failed: ",
		status == 0 ? "" : rootscan_error(client));
}

static struct rootscan_client *connect_in_child(const struct served *served)
{
	struct rootscan_client *client;
	int status =
		rootscan_connect(OPTIONS(connect, .socket_path = served->socket_path), &client);

	if (status < 0) {
		print_outcome(client, status);
		_exit(0);
	}
	return client;
}

static void capture_and_print(struct rootscan_client *client, pid_t pid)
{
	print_outcome(client, rootscan_capture(client, pid, NULL));
}

static struct process *start_asking(const struct served *served, pid_t pid)
{
	struct process *asker = fork_as(&ann);

	if (asker->pid == 0) {
		capture_and_print(connect_in_child(served), pid);
		say_ready_and_wait();
	}
	return asker;
}

static void expect_refusal(const struct process *asker, const char *cause)
{
	const char *line = process_read_line(asker);

	assert_contains(line, "denied: ");
	assert_contains(line, cause);
}

static struct served start_for_users(void)
{
	require_root();
	/* So that the outcomes are the same under Yama's scope 1. */
	return served_start(rs_proc_yama_scope() ? format("yama_exempt_group = %d\n", ANN) : "");
}

enum relation {
	STRANGER,
	ITSELF,
	CHILD /* of the client, and like it but for `undumpable` */
};

struct pair {
	const char *name;
	struct persona client;
	struct persona target;
	const char *refusal; /* or NULL */
	enum relation relation;
};

// clang-format off
static const struct pair pairs[] = {
	{ "same user", { USER(ANN) }, { USER(ANN) }, NULL, STRANGER },
	{ "other user", { USER(ANN) }, { .uid = BOB, .gid = ANN }, "another user", STRANGER },
	{ "other group", { USER(ANN) }, { .uid = ANN, .gid = BOB }, "or group", STRANGER },
	{ "other saved user", { USER(ANN) }, { USER(ANN), .saved_uid = BOB }, "another user", STRANGER },
	{ "other saved group", { USER(ANN) }, { USER(ANN), .saved_gid = BOB }, "or group", STRANGER },
	{ "the client's saved user", { USER(ANN), .saved_uid = BOB }, { .uid = BOB, .gid = ANN },
	  "another user", STRANGER },
	{ "not dumpable", { USER(ANN) }, { USER(ANN), .undumpable = true }, "not dumpable", STRANGER },
	{ "a capability more", { USER(ANN) }, { USER(ANN), .capabilities = CAN(NET_RAW) },
	  "capabilities", STRANGER },
	{ "another capability", { USER(ANN), .capabilities = CAN(KILL) },
	  { USER(ANN), .capabilities = CAN(NET_RAW) }, "capabilities", STRANGER },
	{ "the same capability", { USER(ANN), .capabilities = CAN(NET_RAW) },
	  { USER(ANN), .capabilities = CAN(NET_RAW) }, NULL, STRANGER },
	{ "CAP_SYS_PTRACE", { USER(ANN), .capabilities = CAN(SYS_PTRACE) }, { USER(BOB) }, NULL, STRANGER },
	{ "CAP_SYS_PTRACE that an exec may have given",
	  { USER(ANN), .capabilities = CAN(SYS_PTRACE), .not_ambient = true }, { USER(BOB) },
	  "another user", STRANGER },
	{ "a user asks for root's", { USER(ANN) }, { USER(0) }, "another user", STRANGER },
	{ "root asks", { USER(0) }, { USER(BOB), .undumpable = true }, NULL, STRANGER },
	{ "itself, not dumpable", { USER(ANN), .undumpable = true }, { 0 }, NULL, ITSELF },
	{ "into its own user namespace", { USER(ANN) }, { USER(ANN), .own_namespace = true }, NULL, STRANGER },
	{ "into another's user namespace", { USER(ANN) }, { USER(BOB), .own_namespace = true },
	  "another user", STRANGER },
	{ "out of a user namespace", { USER(ANN), .own_namespace = true }, { USER(ANN) },
	  "user namespace", STRANGER },
	{ "a namespace's root asks for root's", { USER(ANN), .own_namespace = true }, { USER(0) },
	  "another user", STRANGER },
	{ "between user namespaces", { USER(ANN), .own_namespace = true },
	  { USER(ANN), .own_namespace = true }, "user namespace", STRANGER },
	{ "within a user namespace", { USER(ANN), .own_namespace = true }, { 0 }, NULL, CHILD },
	{ "a namespace's powerless root, not dumpable",
	  { USER(ANN), .own_namespace = true, .powerless = true }, { .undumpable = true },
	  "not dumpable", CHILD },
};
// clang-format on

static pid_t fork_sleeper(bool undumpable)
{
	must(prctl(PR_SET_DUMPABLE, !undumpable) == 0);
	pid_t child = fork();

	if (child == 0)
		for (;;)
			pause();
	must(child > 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
	return child;
}

static bool kernel_lets_us_read(pid_t pid)
{
	char byte = 0;
	struct iovec place = { &byte, 1 };

	/* Every process here is a fork of the test, and has that address. */
	return process_vm_readv(pid, &place, 1, &place, 1, 0) == 1;
}

static void a_pair_is_judged(void **state)
{
	const struct pair *pair = *state;
	struct served served = start_for_users();

	if ((pair->client.own_namespace || pair->target.own_namespace) &&
	    run(ARGV("setpriv", "--reuid=60001", "unshare", "--user", "true")).status != 0)
		skip();
	pid_t pid = pair->relation == STRANGER ? start_idle(&pair->target, NULL)->pid : 0;
	struct process *asker = fork_as(&pair->client);

	if (asker->pid == 0) {
		if (pair->relation != STRANGER)
			pid = pair->relation == ITSELF ? getpid()
						       : fork_sleeper(pair->target.undumpable);
		capture_and_print(connect_in_child(&served), pid);
		_exit(kernel_lets_us_read(pid));
	}
	if (pair->refusal)
		expect_refusal(asker, pair->refusal);
	else
		assert_string_equal(process_read_line(asker), "allowed");
	/* The kernel agrees, but for a rule of ours that is stricter. */
	if (!pair->client.not_ambient && rs_proc_yama_scope() == 0)
		assert_int_equal(process_finish(asker), !pair->refusal);
}

static _Noreturn void ask_from_inside(const struct served *served, pid_t outsider)
{
	const struct rootscan_record *record;
	pid_t sibling = fork_sleeper(false);
	struct rootscan_client *client = connect_in_child(served);

	capture_and_print(client, outsider);
	capture_and_print(client, sibling);
	must(rootscan_ask_threads(client, NULL) == 0);
	while (rootscan_next(client, &record) > 0) {
		if (record->type == ROOTSCAN_RECORD_THREAD)
			dprintf(STDOUT_FILENO, "thread %d ", record->thread->tid);
		if (record->type == ROOTSCAN_RECORD_SUMMARY)
			dprintf(STDOUT_FILENO, "process %d\n", record->summary->pid);
	}
	_exit(0);
}

/* As root, whom nothing else would stop. */
static struct process *start_in_pid_namespace(size_t group_count)
{
	struct served served = start_for_users();
	pid_t outsider = start_idle(&ann, NULL)->pid;
	gid_t *groups = allocate(group_count * sizeof *groups);
	struct process *process = process_fork();

	if (process->pid != 0)
		return process;
	for (size_t i = 0; i < group_count; i++)
		groups[i] = (gid_t)(ANN + i);
	must(setgroups(group_count, groups) == 0 && unshare(CLONE_NEWPID) == 0);
	if (fork() == 0)
		ask_from_inside(&served, outsider);
	_exit(wait(NULL) < 0);
}

static void pids_are_those_of_the_clients_namespace(void **state)
{
	const struct process *asker = start_in_pid_namespace(0);

	(void)state;
	assert_contains(process_read_line(asker), "failed: no such process");
	assert_string_equal(process_read_line(asker), "allowed");
	assert_string_equal(process_read_line(asker), "thread 2 process 2");
}

static void many_groups_do_not_hide_the_clients_namespace(void **state)
{
	(void)state;
	expect_refusal(start_in_pid_namespace(MANY_GROUPS), "too many groups");
}

/* A copy of a target, owned by Bob. */
static const char *install(const struct served *served, const char *name, const char *mode)
{
	const char *path = format("%s/%s", served->folder, name);
	struct statvfs mount;

	assert_int_equal(statvfs(served->folder, &mount), 0);
	if (mount.f_flag & (ST_NOSUID | ST_NOEXEC) || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0))
		skip();
	output_of(ARGV("install", "-o", format("%d", BOB), "-m", mode, target_path("waits"), path));
	return path;
}

static void a_target_that_turns_set_uid_after_the_check_is_refused(void **state)
{
	struct served served = start_for_users();
	struct process *target = start_idle(&ann, install(&served, "set-uid", "4755"));
	RS_AUTO_CLOSE int turn = open(format("/proc/%d/task", target->pid), O_RDONLY);
	const char *memory = format("/proc/%d/mem", target->pid);
	pid_t tracer;

	(void)state;
	await(newest_child(served.supervisor->pid) == 0);
	/* The tracer opens the memory once the check has passed, and then waits for its turn. */
	assert_int_equal(flock(turn, LOCK_EX), 0);
	struct process *asker = start_asking(&served, target->pid);

	await((tracer = newest_child(served.supervisor->pid)) &&
	      strstr(descriptors_of(tracer), memory));
	assert_int_equal(kill(tracer, SIGSTOP), 0);
	let_go_on(target);
	expect_ready(target);
	assert_int_equal(flock(turn, LOCK_UN), 0);
	assert_int_equal(kill(tracer, SIGCONT), 0);
	expect_refusal(asker, "another user");
	assert_int_equal(newest_child(tracer), 0);
	assert_untraced(target->pid);
}

static void a_client_that_turns_set_uid_is_no_longer_itself(void **state)
{
	struct served served = start_for_users();
	const char *program = install(&served, "set-uid", "4755");
	struct process *asker = fork_as(&ann);

	(void)state;
	if (asker->pid == 0) {
		struct rootscan_client *client = connect_in_child(&served);
		pid_t connected = getpid();
		sigset_t go;

		must(sigemptyset(&go) == 0 && sigaddset(&go, SIGURG) == 0 &&
		     sigprocmask(SIG_BLOCK, &go, NULL) == 0);
		capture_and_print(client, connected);
		if (fork() != 0)
			must(execl(program, program, NULL) == 0);
		sigwaitinfo(&go, NULL);
		capture_and_print(client, connected);
		_exit(0);
	}
	assert_string_equal(process_read_line(asker), "allowed");
	expect_ready(asker);
	assert_int_equal(kill(-asker->pid, SIGURG), 0);
	expect_refusal(asker, "another user");
}

static void only_files_that_the_client_may_read_are_opened(void **state)
{
	struct served served = start_for_users();
	const char *paths[] = { install(&served, "public", "644"),
				install(&served, "secret", "600") };
	struct process *target = process_fork();

	(void)state;
	if (target->pid == 0) {
		for (size_t i = 0; i < RS_COUNT(paths); i++)
			must(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE,
				  open(paths[i], O_RDONLY), 0) != MAP_FAILED);
		become(&ann);
		say_ready_and_wait();
	}
	expect_ready(target);
	assert_string_equal(process_read_line(start_asking(&served, target->pid)), "allowed");
	const char *held = descriptors_of(newest_child(newest_child(served.supervisor->pid)));

	assert_contains(held, paths[0]);
	assert_null(strstr(held, paths[1]));
}

static void each_request_has_one_audit_line(void **state)
{
	struct served served = start_for_users();
	struct rootscan_client *client = served_connect(&served);
	struct process *target = process_fork();

	(void)state;
	if (target->pid == 0) {
		must(prctl(PR_SET_NAME, "\n\033[2Jaudit") == 0);
		say_ready_and_wait();
	}
	expect_ready(target);
	scan_with(client, target->pid);
	/* This failure quotes the name. */
	assert_status(client,
		      rootscan_capture(client, target->pid,
				       OPTIONS(capture, .threads = &served.supervisor->pid,
					       .thread_count = 1)),
		      ROOTSCAN_ENOPROCESS);
	struct process *asker = start_asking(&served, target->pid);

	expect_refusal(asker, "another user");
	const char *log = served_log(&served);

	assert_int_equal(occurrences(log, "rootscand: audit "), 4);
	assert_int_equal(occurrences(log, "rootscand: "), occurrences(log, "\n"));
	assert_int_equal(occurrences(log, " outcome=done\n"), 2);
	assert_contains(
		log, format("uid=0 gid=0 pid=%d request=ROOTS target=%d ", getpid(), target->pid));
	assert_contains(log, format("uid=%d gid=%d pid=%d request=CAPTURE target=%d ", ANN, ANN,
				    asker->pid, target->pid));
	assert_contains(log, "outcome=denied reason=not permitted");
	assert_contains(log, "\\x1b[2Jaudit");
	assert_null(strchr(log, '\033'));
}

int main(void)
{
	const struct CMUnitTest others[] = {
		live_test(pids_are_those_of_the_clients_namespace),
		live_test(many_groups_do_not_hide_the_clients_namespace),
		live_test(a_target_that_turns_set_uid_after_the_check_is_refused),
		live_test(a_client_that_turns_set_uid_is_no_longer_itself),
		live_test(only_files_that_the_client_may_read_are_opened),
		live_test(each_request_has_one_audit_line),
	};
	struct CMUnitTest tests[RS_COUNT(pairs) + RS_COUNT(others)];

	for (size_t i = 0; i < RS_COUNT(pairs); i++)
		tests[i] = (struct CMUnitTest)live_test_with(pairs[i].name, a_pair_is_judged,
							     &pairs[i]);
	memcpy(tests + RS_COUNT(pairs), others, sizeof others);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
