#include "tests/support/forks.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/daemon.h"
#include "tests/support/served.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

enum {
	LONGEST_LIST = 65536
};

const struct answer *scan_heap_by_fork(struct rootscan_client *client, pid_t pid)
{
	assert_ok(client, rootscan_capture(client, pid, BY_FORK(ROOTSCAN_CAPTURE_ALL_MEMORY)));
	return ask_blocks(client);
}

const pid_t *children_of(pid_t pid)
{
	RS_AUTO_FREE char *list = calloc(1, LONGEST_LIST + 1);
	size_t length = 0;
	size_t count = 0;

	assert_non_null(list);
	for (const pid_t *tid = thread_ids(pid); *tid; tid++) {
		RS_AUTO_CLOSE int fd =
			open(format("/proc/%d/task/%d/children", pid, *tid), O_RDONLY | O_CLOEXEC);

		for (ssize_t got;
		     fd >= 0 && (got = read(fd, list + length, LONGEST_LIST - length)) > 0;)
			length += (size_t)got;
	}
	pid_t *children = allocate((length / 2 + 1) * sizeof *children);

	for (char *at = list; *at; at++)
		children[count++] = (pid_t)strtol(at, &at, 10);
	return children;
}

size_t count_children(pid_t pid)
{
	size_t count = 0;

	for (const pid_t *child = children_of(pid); *child; child++)
		count++;
	return count;
}

const char *prompt(const struct target *target, char byte)
{
	assert_int_equal(write(target->process->input, &byte, 1), 1);
	const char *reply = process_read_line(target->process);

	assert_non_null(reply);
	return reply;
}

void assert_says_why(const struct answer *answer, const char *why)
{
	const struct rootscan_note *note = find_note(answer, "snapshot-fallback");

	assert_non_null(note);
	assert_contains(note->message, why);
	assert_false(note->incomplete);
	assert_string_equal(answer->summary.snapshot, "copy");
}

void require_filter_reading(void)
{
	if (!(status_number(getpid(), "CapEff", 16) >> CAP_SYS_ADMIN & 1) ||
	    status_number(getpid(), "Seccomp", 10) != 0)
		skip();
}
