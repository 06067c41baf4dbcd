/* Function names, wherever the program's file and its symbols are. */
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

#define CHAIN "shop::Cart::add(int) saver keeper outer main "

static const char *copy_of_program(const char *folder)
{
	const char *copy = format("%s/program", folder);

	output_of(ARGV("cp", target_path("call_chain"), copy));
	return copy;
}

/* Moves the symbols of `program` into a debug file. */
static void split(const char *program, const char *debug_file)
{
	const char *objcopy = require_program("objcopy");

	output_of(ARGV("mkdir", "-p", dirname(format("%s", debug_file))));
	output_of(ARGV(objcopy, "--only-keep-debug", program, debug_file));
	output_of(ARGV(objcopy, "--strip-all", program));
}

static void link_to(const char *program, const char *debug_file)
{
	output_of(ARGV("objcopy", "--add-gnu-debuglink", debug_file, program));
}

static const char *path_by_build_id(const char *folder, const char *program)
{
	const char *notes = output_of(ARGV(require_program("readelf"), "-n", program));

	assert_contains(notes, "Build ID: ");
	const char *id = strstr(notes, "Build ID: ") + strlen("Build ID: ");

	return format("%s/.build-id/%.2s/%.*s.debug", folder, id, (int)strcspn(id + 2, "\n"),
		      id + 2);
}

static const char *chain_of(const struct target *target, const char *debug_path)
{
	struct rootscan_client *client =
		connect_with((struct rootscan_connect_opts){ .debug_path = debug_path });
	const struct answer *answer = scan_with(client, target->pid);

	assert_int_equal(answer->threads.at[0].flags, ROOTSCAN_THREAD_MAIN);
	return call_chain(answer, (uint64_t)target->pid);
}

static void a_debug_file_is_found_by_build_id(void **state)
{
	const char *program = copy_of_program(temporary_folder());
	const char *debug = temporary_folder();

	(void)state;
	split(program, path_by_build_id(debug, program));
	struct target *target = target_start_command(ARGV(program));

	assert_null(strstr(chain_of(target, NULL), "keeper"));
	assert_contains(chain_of(target, format("%s:%s", temporary_folder(), debug)), CHAIN);
}

static void a_debug_file_is_found_by_its_link(void **state)
{
	const char *folder = temporary_folder();
	const char *program = copy_of_program(folder);
	const char *debug_file = format("%s/.debug/program.debug", folder);

	(void)state;
	split(program, debug_file);
	link_to(program, debug_file);
	assert_contains(chain_of(target_start_command(ARGV(program)), NULL), CHAIN);
}

static void the_debug_file_of_another_build_is_ignored(void **state)
{
	const char *folder = temporary_folder();
	const char *program = copy_of_program(folder);
	const char *debug_file = path_by_build_id(folder, program);

	(void)state;
	split(program, debug_file);
	assert_int_equal(unlink(debug_file), 0);
	struct target *target = target_start_command(ARGV(program));
	const char *nameless = chain_of(target, folder);

	output_of(ARGV("cp", target_path("signal_stacks"), debug_file));
	assert_string_equal(chain_of(target, folder), nameless);
}

static void a_deleted_and_replaced_executable_keeps_its_names(void **state)
{
	const char *program = copy_of_program(temporary_folder());
	struct target *target = target_start_command(ARGV(program));

	(void)state;
	assert_int_equal(unlink(program), 0);
	assert_contains(chain_of(target, NULL), CHAIN);
	output_of(ARGV("cp", target_path("signal_stacks"), program));
	assert_contains(chain_of(target, NULL), CHAIN);
}

static void names_come_from_the_targets_own_mount_namespace(void **state)
{
	static const char mount[] = "mount -t tmpfs tmpfs \"$0\"";
	const char *folder = temporary_folder();
	const char *script = format("%s && cp \"$1\" \"$0/program\" && exec \"$0/program\"", mount);

	(void)state;
	if (run(ARGV("unshare", "-Urm", "sh", "-c", mount, folder)).status != 0)
		skip();
	/* Out here, that path leads to another program. */
	output_of(ARGV("cp", target_path("signal_stacks"), format("%s/program", folder)));
	struct target *target = target_start_command(
		ARGV("unshare", "-Urm", "sh", "-c", script, folder, target_path("call_chain")));

	assert_contains(chain_of(target, NULL), CHAIN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(a_debug_file_is_found_by_build_id),
		live_test(a_debug_file_is_found_by_its_link),
		live_test(the_debug_file_of_another_build_is_ignored),
		live_test(a_deleted_and_replaced_executable_keeps_its_names),
		live_test(names_come_from_the_targets_own_mount_namespace),
	};

	return cmocka_run_group_tests_name("names", tests, NULL, NULL);
}
