/* What a report says when a program's names are missing. */
#include <elf.h>
#include <fcntl.h>

#include "libclient/debug_files.h"
#include "librecord/read.h"
#include "libscan/subject.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

#define ID "0123456789abcdef"

static int open_file(struct rs_image_source *self, const struct rs_need_file *need,
		     struct rs_found_file *found)
{
	static struct rs_candidate candidate;

	candidate = (struct rs_candidate){ .path = "" };
	int fd = rs_open_debug_file(self->context, need, &candidate);

	*found = (struct rs_found_file){ candidate.path, candidate.error };
	return fd;
}

/* Compiles `svc` with these options, and then runs `script` in its folder. "" if it has names. */
static const char *hint_after(const char *options, const char *script)
{
	static struct rs_debug_places places = { .sysroot = "/" };
	const char *folder = temporary_folder();
	RS_CLEANUP(rs_image_free) struct rs_image image = { 0 };
	RS_CLEANUP(rs_subject_close) struct rs_subject subject = { .image = &image };
	struct rs_image_source source = { .open = open_file, .context = &places };
	struct rs_file_facts facts;
	struct rs_error err;
	char hint[1024] = "";

	output(shell(format("cd %s && echo 'int write(), read(); static char byte; int main() { "
			    "write(1, \"ready\\\\n\", 6); return read(0, &byte, 1); }' >svc.c && "
			    "cc -w -Wl,--build-id=0x" ID " %s svc.c -o svc && %s",
			    folder, options, script)));
	pid_t pid = target_start_command(ARGV(format("%s/svc", folder)))->pid;

	output(rootscan(format("record %d -o %s/recording", pid, folder)));
	RS_AUTO_CLOSE int fd = open(format("%s/recording", folder), O_RDONLY | O_CLOEXEC);

	assert_int_equal(rs_file_read(&(struct rs_file_plan){ .fd = fd, .room = RS_GIB }, &image,
				      &facts, &err),
			 RS_OK);
	image.source = &source;
	assert_int_equal(rs_subject_open_modules(&subject, &err), RS_OK);
	const struct rs_module *program =
		rs_modules_find(subject.modules, rs_image_auxv(&image, AT_PHDR));
	bool lacks = rs_module_lacks_names(subject.modules, program, hint, sizeof hint);

	assert_int_equal(lacks, hint[0] != '\0');
	return format("%s", hint);
}

static void a_program_with_dwarf_lacks_nothing(void **state)
{
	(void)state;
	assert_string_equal(hint_after("-g", "true"), "");
}

static void a_stripped_program_needs_its_debug_file(void **state)
{
	(void)state;
	assert_contains(hint_after("-g", "strip svc"),
			"/svc (build id " ID
			"): install it, or give --debug-dir or DEBUGINFOD_URLS.");
}

static void a_file_of_another_build_is_mentioned(void **state)
{
	(void)state;
	assert_contains(hint_after("-s", "cc -w -g svc.c -o svc.debug"),
			"/svc.debug is of another build");
}

static void some_programs_must_be_built_again(void **state)
{
	(void)state;
	assert_contains(hint_after("", "true"), "/svc with -g; it has only symbols");
	assert_contains(hint_after("-s -Wl,--build-id=none", "true"), "it has no build id");
	assert_contains(hint_after("-g -gsplit-dwarf", "true"), "without -gsplit-dwarf");
}

static void the_file_of_dwz_is_named(void **state)
{
	(void)state;
	require_program("dwz");
	assert_contains(hint_after("-g", "cp svc twin && dwz -m common svc twin && rm common"),
			"Names would come from common (build id ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(a_program_with_dwarf_lacks_nothing),
		live_test(a_stripped_program_needs_its_debug_file),
		live_test(a_file_of_another_build_is_mentioned),
		live_test(some_programs_must_be_built_again),
		live_test(the_file_of_dwz_is_named),
	};

	return cmocka_run_group_tests_name("missing_names", tests, NULL, NULL);
}
