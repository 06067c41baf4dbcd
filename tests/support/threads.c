#include "tests/support/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/util.h"
#include "tests/support/test.h"

struct status {
	char text[4096];
};

/* What follows `label` in the thread's status file; "" if the thread has gone. */
static const char *status_field(pid_t tid, const char *label, struct status *status)
{
	assert_true(snprintf(status->text, sizeof status->text, "/proc/%d/status", tid) > 0);
	RS_AUTO_CLOSE int fd = open(status->text, O_RDONLY | O_CLOEXEC);
	ssize_t length = read(fd, status->text, sizeof status->text - 1);

	status->text[length > 0 ? length : 0] = '\0';
	const char *field = strstr(status->text, label);

	return field ? field + strlen(label) : "";
}

char thread_state(pid_t tid)
{
	struct status status;

	return *status_field(tid, "\nState:\t", &status);
}

pid_t thread_tracer(pid_t tid)
{
	struct status status;

	return (pid_t)strtol(status_field(tid, "\nTracerPid:\t", &status), NULL, 10);
}

pid_t *thread_ids(pid_t pid)
{
	DIR *folder = opendir(format("/proc/%d/task", pid));
	struct {
		RS_ARRAY_OF(pid_t);
	} ids = { 0 };

	assert_non_null(folder);
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			assert_true(rs_array_push(&ids, (pid_t)strtol(entry->d_name, NULL, 10)));
	closedir(folder);
	assert_true(rs_array_push(&ids, 0));
	return defer(free, ids.at);
}

void await_all_threads(pid_t pid, char state)
{
	for (const pid_t *tid = thread_ids(pid); *tid; tid++)
		await(thread_state(*tid) == state || (*tid != pid && thread_state(*tid) == '\0'));
}

void assert_untraced(pid_t pid)
{
	for (const pid_t *tid = thread_ids(pid); *tid; tid++) {
		assert_int_equal(thread_tracer(*tid), 0);
		assert_int_not_equal(thread_state(*tid), 't');
	}
}
