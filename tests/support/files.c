#include "tests/support/files.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>

#include "base/array.h"
#include "base/util.h"
#include "tests/support/test.h"

const char *build_path(const char *name)
{
	char *self = defer(free, realpath("/proc/self/exe", NULL));

	/* This program is BUILD/tests/KIND/NAME_test. */
	return format("%s/%s", dirname(dirname(dirname(self))), name);
}

const char *target_path(const char *name)
{
	const char *folder = getenv("TEST_TARGETS");

	return format("%s/%s", folder ? folder : build_path("tests/targets"), name);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

static void remove_folder(void *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *temporary_folder(void)
{
	/* Not under TMPDIR, which may be too long for a socket's path. */
	return defer(remove_folder, mkdtemp(format("/tmp/rootscan-test-XXXXXX")));
}

char *read_to_end(int fd)
{
	struct {
		RS_ARRAY_OF(char);
	} text = { 0 };
	ssize_t got;

	do {
		assert_true(rs_array_reserve(&text, text.count + BUFSIZ + 1));
		got = read(fd, text.at + text.count, BUFSIZ);
		assert_true(got >= 0);
		text.count += (size_t)got;
	} while (got > 0);
	text.at[text.count] = '\0';
	return defer(free, text.at);
}

char *read_file(const char *path)
{
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		fail_msg("cannot open %s", path);
	return read_to_end(fd);
}

void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	assert_true(fputs(text, file) >= 0);
	assert_int_equal(fclose(file), 0);
}
