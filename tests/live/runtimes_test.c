/* A runtime with a heap of its own is named, with the amount of memory that was not checked. */
#include <string.h>

#include "base/util.h"
#include "tests/support/answer.h"
#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

/* What each program keeps in its runtime's heap, at least. */
#define KEPT (8 * RS_MIB)

static void assert_last_line_names(const char *arguments, const char *runtime, bool complete)
{
	struct outcome outcome = rootscan(arguments);
	char *text = outcome.out;

	/* What the runtime itself leaks is not the test's to know. */
	assert_in_range(outcome.status, complete ? 0 : INCOMPLETE, complete ? LEAKS : INCOMPLETE);
	assert_non_null(strrchr(text, '\n'));
	*strrchr(text, '\n') = '\0';
	assert_contains(strrchr(text, '\n'), format("the heap of %s was only scanned", runtime));
}

static void assert_named(struct target *target, const char *runtime, const char *allocator)
{
	const struct answer *answer = scan_heap(connect_private(), target->pid);
	const struct rootscan_note *note = find_note(answer, "runtime-heap");

	assert_non_null(note);
	assert_contains(note->message, format("heap of %s were", runtime));
	assert_contains(note->message,
			format(" %.1f MiB", (double)answer->summary.unsplit_bytes / RS_MIB));
	assert_true(answer->summary.unsplit_bytes >= KEPT);
	assert_string_equal(answer->summary.allocator, allocator);
	assert_string_equal(answer->summary.unchecked_heaps, runtime);
	assert_int_equal(answer->summary.complete, answer->summary.blocks > 0);
	assert_last_line_names(format("leaks %d", target->pid), runtime, answer->summary.complete);
	assert_last_line_names(format("heap %d", target->pid), runtime, answer->summary.complete);
	assert_last_line_names(format("diff %d %d", target->pid, target->pid), runtime,
			       answer->summary.complete);
	target_finish(target);
}

static struct target *start_go(const char *imports)
{
	const char *folder = temporary_folder();
	const char *program = format("%s/program", folder);
	const char *source = format("%s.go", program);

	write_file(source, format("package main\n%s\nimport (\"os\"; \"syscall\")\n"
				  "var kept = make([]byte, 16 << 20)\n"
				  "func main() {\n"
				  "syscall.Syscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0)\n"
				  "for i := range kept { kept[i] = 1 }\n"
				  "os.Stdout.WriteString(\"ready\\n\"); os.Stdin.Read(kept) }\n",
				  imports));
	output_of(ARGV("env", format("GOCACHE=%s/cache", folder), require_program("go"), "build",
		       "-ldflags=-s -w", "-o", program, source));
	return target_start_command(ARGV(program));
}

static void pure_go_says_that_nothing_was_checked(void **state)
{
	struct target *target = start_go("");
	const char *text = output_with(INCOMPLETE, rootscan(format("leaks %d", target->pid)));

	(void)state;
	allow_gap("runtime-heap");
	assert_contains(text, "Nothing was checked");
	assert_null(strstr(text, "No leaks"));
	assert_named(target, "Go", "none");
}

static void go_with_cgo(void **state)
{
	(void)state;
	assert_named(start_go("import \"C\""), "Go", "glibc");
}

static void jvm(void **state)
{
	const char *source = format("%s/Kept.java", temporary_folder());

	(void)state;
	require_program("javac");
	write_file(source, "class Kept { static byte[] kept = new byte[16 << 20];\n"
			   "public static void main(String[] a) throws Exception {\n"
			   "java.util.Arrays.fill(kept, (byte)1);\n"
			   "System.out.println(\"ready\"); System.in.read(); } }\n");
	assert_named(target_start_command(ARGV(require_program("java"), "-Xmx128m", source)),
		     "the JVM", "glibc");
}

static void v8(void **state)
{
	static const char script[] = "globalThis.kept = new Array(4e6).fill(1.5);"
				     "console.log('ready'); process.stdin.resume()";

	(void)state;
	assert_named(target_start_command(ARGV(require_program("node"), "-e", script)), "V8",
		     "glibc");
}

static void a_c_program_has_no_such_remark(void **state)
{
	struct target *target = target_start("mmap_roots");

	(void)state;
	assert_null(find_note(scan_heap(connect_private(), target->pid), "runtime-heap"));
	target_finish(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(pure_go_says_that_nothing_was_checked),
		live_test(go_with_cgo),
		live_test(jvm),
		live_test(v8),
		live_test(a_c_program_has_no_such_remark),
	};

	return cmocka_run_group_tests_name("runtimes", tests, NULL, NULL);
}
