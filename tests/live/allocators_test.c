/* An allocator without a reader is an error that names it. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/util.h"
#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

static const char *compile(const char *compiler)
{
	const char *program = format("%s/program", temporary_folder());
	const char *source = format("%s.c", program);

	write_file(source,
		   "#include <stdlib.h>\n#include <unistd.h>\n#include <sys/prctl.h>\n"
		   "void *volatile kept;\n"
		   "int main(void) { char c; prctl(PR_SET_PTRACER, -1L); kept = malloc(9);\n"
		   "return write(1, \"ready\\n\", 6) != 6 || read(0, &c, 1) != 0; }\n");
	output_of(ARGV("sh", "-c", format("%s -o %s %s", compiler, program, source)));
	return program;
}

static void a_sanitizer_is_named(void **state)
{
	const char *program = compile("cc -fsanitize=address");

	(void)state;
	assert_refused(target_start_command(ARGV("env", "ASAN_OPTIONS=detect_leaks=0", program)),
		       "allocates with AddressSanitizer");
}

static struct target *start_with_own_malloc(const char *variable)
{
	return target_start_command(ARGV("env", variable,
					 format("LD_PRELOAD=%s", target_path("own_malloc.so")),
					 target_path("one_leak")));
}

static void a_home_made_malloc_is_named_by_its_file(void **state)
{
	(void)state;
	assert_refused(start_with_own_malloc("OWN_MALLOC=1"),
		       format("an unknown allocator in %s", target_path("own_malloc.so")));
	assert_refused(target_start_command(ARGV(target_path("own_malloc"))),
		       format("an unknown allocator in %s", target_path("own_malloc")));
}

static void a_program_that_takes_mallocs_address_hides_nothing(void **state)
{
	(void)state;
	assert_refused(target_start_command(
			       ARGV("env", format("LD_PRELOAD=%s", target_path("own_malloc.so")),
				    target_path("one_leak_no_pie"))),
		       format("an unknown allocator in %s", target_path("own_malloc.so")));
}

static void a_malloc_that_the_program_keeps_to_itself_is_noted(void **state)
{
	allow_gap("allocator-replaced");
	struct target *target = target_start("own_malloc_hidden");
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	(void)state;
	assert_false(answer->summary.complete);
	assert_non_null(find_note(answer, "allocator-replaced"));
	target_finish(target);
}

/* Its loader waits to open a library that is a pipe. */
static void a_process_in_its_loader_is_said_to_be_starting(void **state)
{
	const char *pipe = format("%s/slow.so", temporary_folder());

	(void)state;
	assert_int_equal(mkfifo(pipe, 0600), 0);
	struct target *target = target_start_command(
		ARGV("sh", "-c",
		     format("echo ready; LD_PRELOAD=%s exec %s", pipe, target_path("one_leak"))));
	/* This returns once the loader has opened it too, and goes on to read. */
	RS_AUTO_CLOSE int writer = open(pipe, O_WRONLY | O_CLOEXEC);

	assert_true(writer >= 0);
	assert_failure(rootscan(format("leaks %d", target->pid)), FAILED, "is still starting");
}

static void a_forwarding_malloc_gives_verdicts_and_a_note(void **state)
{
	struct target *target = start_with_own_malloc("FORWARD_MALLOC=1");

	(void)state;
	allow_gap("allocator-replaced");
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_contains(gap_in(answer, "allocator-replaced")->message, "own_malloc.so");
	assert_declared_leaks(answer, target);
	target_finish(target);
}

static void a_lost_arena_is_not_taken_for_an_unused_one(void **state)
{
	(void)state;
	assert_refused(target_start_command(ARGV(target_path("corrupt_heap"), "arena")),
		       "the main arena of");
}

/* It never calls free, so the linker gives it a malloc that keeps no records. */
static void musls_simple_malloc_is_refused_with_the_fix(void **state)
{
	(void)state;
	assert_refused(target_start_command(ARGV(compile("musl-gcc -static -s"))), "-Wl,-u,free");
}

static void an_old_jemalloc_beside_glibc_is_refused(void **state)
{
	assert_refused(target_start_command(ARGV(target_path("old_jemalloc"), *state)),
		       "allocates with jemalloc");
}

static void a_refusal_lists_the_readers(void **state)
{
	(void)state;
	assert_refused(start_with_own_malloc("OWN_MALLOC=1"), "musl, ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(a_sanitizer_is_named),
		live_test_with("jemalloc 3", an_old_jemalloc_beside_glibc_is_refused, "3"),
		live_test_with("jemalloc 4", an_old_jemalloc_beside_glibc_is_refused, "4"),
		live_test(musls_simple_malloc_is_refused_with_the_fix),
		live_test(a_refusal_lists_the_readers),
		live_test(a_lost_arena_is_not_taken_for_an_unused_one),
		live_test(a_home_made_malloc_is_named_by_its_file),
		live_test(a_program_that_takes_mallocs_address_hides_nothing),
		live_test(a_malloc_that_the_program_keeps_to_itself_is_noted),
		live_test(a_process_in_its_loader_is_said_to_be_starting),
		live_test(a_forwarding_malloc_gives_verdicts_and_a_note),
	};

	return cmocka_run_group_tests_name("allocators", tests, NULL, NULL);
}
