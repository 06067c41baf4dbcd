#include "tests/support/cli.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/util.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

struct outcome shell(const char *line)
{
	return run(ARGV("sh", "-c", format("rootscan() { \"$0\" \"$@\"; }; %s", line),
			build_path("rootscan")));
}

struct outcome rootscan(const char *arguments)
{
	return shell(format("LC_ALL=C.UTF-8 rootscan --private %s", arguments));
}

char *output_with(int status, struct outcome outcome)
{
	assert_string_equal(outcome.err, "");
	assert_int_equal(outcome.status, status);
	return outcome.out;
}

char *output(struct outcome outcome)
{
	return output_with(0, outcome);
}

json_t *report(const char *arguments)
{
	return parse_json_lines(output(rootscan(format("--json %s", arguments))));
}

size_t count_of(const json_t *records, const char *type)
{
	return json_array_size(records_of_type(records, type));
}

json_t *first_of(const json_t *records, const char *type)
{
	assert_true(count_of(records, type) > 0);
	return json_array_get(records_of_type(records, type), 0);
}

void assert_failure(struct outcome outcome, int status, const char *cause)
{
	assert_contains(outcome.err, cause);
	assert_contains(outcome.err, "; ");
	assert_memory_equal(outcome.err, "rootscan: ", strlen("rootscan: "));
	assert_string_equal(strchrnul(outcome.err, '\n'), "\n");
	assert_string_equal(outcome.out, "");
	assert_int_equal(outcome.status, status);
}

static void close_descriptor(void *fd)
{
	rs_close(fd);
}

const struct terminal *terminal_open(void)
{
	struct terminal *terminal = allocate(sizeof *terminal);
	int *slave = allocate(sizeof *slave);

	terminal->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	defer(close_descriptor, &terminal->master);
	assert_int_equal(unlockpt(terminal->master), 0);
	terminal->path = format("%s", ptsname(terminal->master));
	/* Without this, the master would hang up whenever no command has the terminal open. */
	*slave = open(terminal->path, O_RDWR | O_NOCTTY | O_CLOEXEC);
	defer(close_descriptor, slave);
	return terminal;
}

char *terminal_read(const struct terminal *terminal, const char *end)
{
	struct pollfd readable = { .fd = terminal->master, .events = POLLIN };
	const size_t room = 4 * LINE_MAX;
	char *text = allocate(room);

	for (size_t length = 0; !strstr(text, end); length++)
		if (length == room - 1 || poll(&readable, 1, PATIENCE_US / RS_MILLISECOND) != 1 ||
		    read(terminal->master, text + length, 1) != 1)
			fail_msg("the terminal shows \"%s\", without \"%s\"", text, end);
	return text;
}
