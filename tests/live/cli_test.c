/* The commands threads and roots, and what they say when a capture fails. */
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "base/util.h"
#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/json_lines.h"
#include "tests/support/mock_daemon.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

#define REPLACEMENT "\xef\xbf\xbd"

/* Memory that a forked target has at the same address. */
static uint64_t object[2];
static uint64_t further_stack[4];

static void *announce_and_wait(void *name)
{
	prctl(PR_SET_NAME, name);
	dprintf(STDOUT_FILENO, "%d\n", gettid());
	while (pause() < 0)
		continue;
	return NULL;
}

struct pair {
	pid_t pid;
	pid_t worker;
};

/* A process whose second thread has this name. */
static struct pair start_pair(const char *name, bool dumpable)
{
	struct process *process = process_fork();
	pthread_t thread;

	if (process->pid == 0) {
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		prctl(PR_SET_DUMPABLE, dumpable);
		if (pthread_create(&thread, NULL, announce_and_wait, (void *)name) == 0)
			pthread_join(thread, NULL);
		_exit(1);
	}
	const char *line = process_read_line(process);

	assert_non_null(line);
	await_all_threads(process->pid, 'S');
	return (struct pair){ process->pid, (pid_t)strtol(line, NULL, 10) };
}

static void missing_process_is_named(void **state)
{
	(void)state;
	assert_failure(rootscan("roots " NO_PID), FAILED, "no such process: " NO_PID);
}

static void thread_id_stands_for_its_process(void **state)
{
	(void)state;
	struct pair pair = start_pair("worker", true);
	json_t *records = report(format("threads %d", pair.worker));

	assert_int_equal(number_field(summary_of(records), "pid"), pair.pid);
	assert_int_equal(count_of(records, "thread"), 2);
}

static void kernel_thread_is_refused(void **state)
{
	(void)state;
	/* A container sees none. */
	if (access("/proc/2/stat", R_OK) != 0 ||
	    !strstr(read_file("/proc/2/stat"), "(kthreadd) S 0 "))
		skip();
	assert_failure(rootscan("threads 2"), FAILED, "is a kernel thread");
}

/* Written here, so that the test needs no 32-bit tool chain. */
static const char *write_32_bit_program(void)
{
	enum {
		BASE = 0x08048000
	};
	const struct program {
		Elf32_Ehdr header;
		Elf32_Phdr segment;
		uint8_t code[12];
	} program = {
		.header = { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB,
					 EV_CURRENT },
			    .e_type = ET_EXEC,
			    .e_machine = EM_386,
			    .e_version = EV_CURRENT,
			    .e_entry = BASE + offsetof(struct program, code),
			    .e_phoff = offsetof(struct program, segment),
			    .e_phentsize = sizeof(Elf32_Phdr),
			    .e_phnum = 1 },
		.segment = { .p_type = PT_LOAD,
			     .p_vaddr = BASE,
			     .p_filesz = sizeof program,
			     .p_memsz = sizeof program,
			     .p_flags = PF_R | PF_X },
		/* mov $__NR_pause, %eax; int $0x80; jmp back */
		.code = { 0xb8, 29, 0, 0, 0, 0xcd, 0x80, 0xeb, 0xf7 },
	};
	const char *path = format("%s/narrow", temporary_folder());
	RS_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0700);

	assert_int_equal(write(fd, &program, sizeof program), sizeof program);
	return path;
}

static void process_of_32_bits_is_refused(void **state)
{
	(void)state;
	const char *path = write_32_bit_program();
	struct process *process = process_fork();

	if (process->pid == 0) {
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		execl(path, path, (char *)NULL);
		_exit(1);
	}
	await(strstr(read_file(format("/proc/%d/stat", process->pid)), "(narrow) S") ||
	      thread_state(process->pid) == 'Z');
	if (thread_state(process->pid) == 'Z')
		skip();
	assert_failure(rootscan(format("threads %d", process->pid)), FAILED, "32-bit process");
	assert_untraced(process->pid);
}

static void other_tracer_is_named(void **state)
{
	(void)state;
	struct pair pair = start_pair("worker", true);

	assert_int_equal(ptrace(PTRACE_SEIZE, pair.pid, NULL, NULL), 0);
	assert_failure(rootscan(format("roots %d", pair.pid)), FAILED,
		       format("already traced by process %d (cli_test)", getpid()));
}

static void missing_capability_is_named(void **state)
{
	(void)state;
	const char *become_nobody =
		getuid() != 0 ? ""
			      : format("%s --reuid 65534 --regid 65534 --clear-groups",
				       require_program("setpriv"));
	const char *folder = temporary_folder();
	struct pair pair = start_pair("worker", false);

	/* The build may lie where only its owner can go. */
	output_of(ARGV("cp", build_path("rootscan"), build_path("rootscand"),
		       build_path("librootscan.so.0"), folder));
	output_of(ARGV("chmod", "-R", "a+rX", folder));
	assert_failure(shell(format("%s '%s/rootscan' --private roots %d", become_nobody, folder,
				    pair.pid)),
		       FAILED, "lacks CAP_SYS_PTRACE");
}

static void protocol_mismatch_is_named(void **state)
{
	const struct rs_hello future = { RS_WIRE_MAGIC, 900, 901, ESCAPE "c9.0" };
	const struct reply replies[] = { { RS_MESSAGE_HELLO, &future }, { 0 } };

	(void)state;
	struct outcome outcome = against_mock(replies, "roots");

	assert_failure(outcome, FAILED, "protocol mismatch");
	assert_contains(outcome.err, "(release \\x1bc9.0) 900 to 901; upgrade rootscan");
}

static void absent_daemon_is_named(void **state)
{
	(void)state;
	assert_failure(
		shell(format("rootscan roots " NO_PID " --socket '%s/none'", temporary_folder())),
		FAILED, "cannot reach a daemon");
}

static void every_string_of_a_report_is_escaped(void **state)
{
	static const char evil[] = "a" ESCAPE "\"\xff";
	const struct rootscan_summary summary = { .pid = 7,
						  .name = evil,
						  .snapshot = evil,
						  .kernel = evil,
						  .pause_us = 999999,
						  .copied_bytes = 1536,
						  .threads = 1,
						  .roots = 1234567 };
	const struct rootscan_register reg = { ESCAPE "\"", 0, 80, { 0x21, 0x43 } };
	const struct reply replies[] = {
		{ RS_MESSAGE_HELLO, &rs_own_hello },
		{ ROOTSCAN_RECORD_SUMMARY, &summary },
		{ ROOTSCAN_RECORD_THREAD, &(struct rootscan_thread){ .name = evil,
								     .registers = &reg,
								     .register_count = 1 } },
		{ ROOTSCAN_RECORD_FRAME,
		  &(struct rootscan_frame){ .function = evil, .module = evil } },
		{ ROOTSCAN_RECORD_ROOT,
		  &(struct rootscan_root){ .register_name = evil, .function = evil } },
		{ ROOTSCAN_RECORD_NOTE,
		  &(struct rootscan_note){ .code = evil, .message = evil, .incomplete = 1 } },
		{ ROOTSCAN_RECORD_SUMMARY, &summary },
		{ 0 },
	};

	(void)state;
	struct outcome text = against_mock(replies, "threads");
	struct outcome json = against_mock(replies, "threads --json");
	json_t *records = parse_json_lines(json.out);

	assert_int_equal(text.status, INCOMPLETE);
	assert_null(strpbrk(text.out, ESCAPE "\xff"));
	assert_contains(text.out, "Incomplete: a\\x1b\"\\xff\n");
	assert_contains(text.out,
			"1,234,567 roots in 1 thread (incomplete). Paused 1.0 s, copied 1.5 KiB.");
	assert_int_equal(json.status, INCOMPLETE);
	assert_string_equal(text_field(first_of(records, "frame"), "module"),
			    "a" ESCAPE "\"" REPLACEMENT);
	assert_contains(json.out, "\"0x00430000000000000021\"");
}

static void hostile_thread_names_stay_text(void **state)
{
	/* The name, its text, and its value in JSON if that differs. */
	static const char *const cases[][3] = {
		{ ESCAPE "]0;x\a\r\n\x7f", "\\x1b]0;x\\x07\\x0d\\x0a\\x7f", NULL },
		{ "\",\\x1b) R 1", "\",\\x5cx1b) R 1", NULL },
		{ "\xc2\x9bJ", "\\xc2\\x9bJ", NULL },
		{ "\xe2\x80\xaez\xe2\x80\xac", "\\xe2\\x80\\xaez\\xe2\\x80\\xac", NULL },
		{ "\xc3\xa9\xf0\x9f\x98\x80", "\xc3\xa9\xf0\x9f\x98\x80", NULL },
		{ "\x9bz\xe2\x82", "\\x9bz\\xe2\\x82", REPLACEMENT "z" REPLACEMENT REPLACEMENT },
		{ "\xc0\xaf", "\\xc0\\xaf", REPLACEMENT REPLACEMENT },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80", REPLACEMENT REPLACEMENT REPLACEMENT },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		struct pair pair = start_pair(cases[i][0], true);
		const char *arguments = format("threads %d --thread %d", pair.pid, pair.worker);

		assert_contains(output(rootscan(arguments)), format("\"%s\"\n", cases[i][1]));
		assert_string_equal(text_field(first_of(report(arguments), "thread"), "name"),
				    cases[i][2] ? cases[i][2] : cases[i][0]);
	}
}

static void unwinding_follows_the_options(void **state)
{
	(void)state;
	pid_t pid = start_pair("worker", true).pid;
	size_t frames = count_of(report(format("threads %d", pid)), "frame");

	assert_true(frames > 2);
	assert_int_equal(count_of(report(format("threads %d --unwind none", pid)), "frame"), 0);
	assert_int_equal(count_of(report(format("roots %d", pid)), "frame"), 0);
	assert_int_equal(count_of(report(format("roots --frames %d", pid)), "frame"), frames);
	assert_int_equal(count_of(report(format("roots %d --unwind eager", pid)), "frame"), frames);
	assert_contains(output(rootscan(format("threads %d", pid))), "  announce_and_wait+0x");
}

static void registers_follow_the_options(void **state)
{
	(void)state;
	pid_t pid = start_pair("worker", true).pid;
	json_t *thread = first_of(report(format("threads %d", pid)), "thread");
	json_t *usual = json_object_get(thread, "registers");
	json_t *records = report(
		format("Threads ' %d\r' --registers ' Float, DEBUG ' --max-pause '1.5 S'", pid));
	json_t *chosen = json_object_get(first_of(records, "thread"), "registers");

	assert_int_equal(address_field(usual, "rip"), address_field(thread, "pc"));
	assert_int_not_equal(address_field(usual, "fs_base"), 0);
	assert_null(json_object_get(usual, "dr7"));
	assert_null(json_object_get(chosen, "rax"));
	assert_int_equal(address_field(chosen, "dr7"), 0);
	assert_int_equal(strlen(text_field(chosen, "xmm15")), 2 + 128 / 4);
}

/* The roots that lie on no thread's stack, as the indexes of their slots. */
static const char *slots_found(pid_t pid, const char *options)
{
	json_t *records =
		report(format("roots %d --stack %p-%p --range %p-%p %s", pid, (void *)further_stack,
			      (void *)(further_stack + RS_COUNT(further_stack)), (void *)object,
			      (void *)(object + RS_COUNT(object)), options));
	json_t *roots = records_of_type(records, "root");
	const char *slots = "";

	for (size_t i = 0; i < json_array_size(roots); i++) {
		json_t *root = json_array_get(roots, i);

		assert_true(address_field(root, "value") - (uintptr_t)object < sizeof object);
		if (number_field(root, "tid") == 0)
			slots = format(
				"%s%d", slots,
				(int)((address_field(root, "slot") - (uintptr_t)further_stack) /
				      8));
	}
	return slots;
}

static void scanning_follows_the_options(void **state)
{
	(void)state;
	further_stack[0] = (uintptr_t)object;
	further_stack[1] = (uintptr_t)object | UINT64_C(1) << 60;
	further_stack[2] = (uintptr_t)object | UINT64_C(2) << 60;
	further_stack[3] = (uintptr_t)further_stack;
	pid_t pid = start_pair("worker", true).pid;
	const char *tag = "--tag-mask f000000000000000 --tag-pattern 0x2000000000000000";

	assert_string_equal(slots_found(pid, ""), "0");
	assert_string_equal(slots_found(pid, "--scanner masked --tag-mask 0XF000000000000000"),
			    "012");
	assert_string_equal(slots_found(pid, format("--scanner tagged %s", tag)), "2");
	assert_string_equal(slots_found(pid, format("--scanner tagged-or-zero %s", tag)), "02");
}

static void cold_end_bounds_the_stack(void **state)
{
	(void)state;
	struct pair pair = start_pair("worker", true);
	const char *arguments = format("roots %d --thread %d", pair.pid, pair.worker);
	uint64_t end = rs_align_up(address_field(first_of(report(arguments), "thread"), "sp"), 64);
	json_t *records = report(
		format("%s --cold-end %d:%llx", arguments, pair.worker, (unsigned long long)end));

	assert_int_equal(count_of(records, "thread"), 1);
	assert_int_equal(address_field(first_of(records, "stack"), "end"), end);
}

static void known_root_is_shown_through_a_socket(void **state)
{
	(void)state;
	struct target *target = target_start("general_registers");
	const char *line = format("rootscan roots %d --socket '%s'", target->pid,
				  daemon_start(NULL).socket_path);

	assert_contains(output(shell(line)),
			format("  0x%012llx  register  r",
			       (unsigned long long)target_fact(target, "root")->second));
	target_finish(target);
}

static void all_sources_include_globals(void **state)
{
	(void)state;
	further_stack[1] = (uintptr_t)object;
	const char *arguments = format("roots %d --range %p-%p", start_pair("worker", true).pid,
				       (void *)object, (void *)(object + 1));

	assert_null(strstr(output(rootscan(arguments)), "global"));
	assert_contains(output(rootscan(format("%s --all", arguments))),
			"  further_stack+0x8 in cli_test\n");
	assert_contains(output(rootscan(format("%s --all --json", arguments))),
			"/cli_test\",\"symbol\":\"further_stack\",\"offset\":\"0x8\"");
}

static void failed_output_is_never_success(void **state)
{
	(void)state;
	pid_t pid = start_pair("worker", true).pid;
	int ends[2];

	assert_failure(rootscan(format("roots %d >/dev/full", pid)), FAILED, "No space left");
	assert_failure(rootscan(format("roots %d --json >&-", pid)), FAILED, "cannot write");
	assert_failure(rootscan("--version >/dev/full"), FAILED, "No space left");
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	close(ends[0]);
	const char *const *command =
		ARGV(build_path("rootscan"), "--private", "roots", format("%d", pid));
	struct process *writer = process_fork();

	if (writer->pid == 0) {
		dup2(ends[1], STDOUT_FILENO);
		execv(command[0], (char *const *)command);
		_exit(1);
	}
	close(ends[1]);
	assert_int_equal(process_finish(writer), 128 + SIGPIPE);
	assert_untraced(pid);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(missing_process_is_named),
		live_test(thread_id_stands_for_its_process),
		live_test(kernel_thread_is_refused),
		live_test(process_of_32_bits_is_refused),
		live_test(other_tracer_is_named),
		live_test(missing_capability_is_named),
		live_test(protocol_mismatch_is_named),
		live_test(absent_daemon_is_named),
		live_test(every_string_of_a_report_is_escaped),
		live_test(hostile_thread_names_stay_text),
		live_test(unwinding_follows_the_options),
		live_test(registers_follow_the_options),
		live_test(scanning_follows_the_options),
		live_test(cold_end_bounds_the_stack),
		live_test(known_root_is_shown_through_a_socket),
		live_test(all_sources_include_globals),
		live_test(failed_output_is_never_success),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
