#include "libthread/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/util.h"

__attribute__((format(printf, 3, 0))) static int
open_formatted(int dir, int flags, const char *format, va_list arguments)
{
	char path[PATH_MAX];

	if (vsnprintf(path, sizeof path, format, arguments) >= (int)sizeof path)
		return -ENAMETOOLONG;
	int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | flags);

	return fd < 0 ? -errno : fd;
}

int rs_proc_open(int dir, int flags, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int fd = open_formatted(dir, flags, format, arguments);

	va_end(arguments);
	return fd;
}

ssize_t rs_proc_read_all(int fd, void *into, size_t size)
{
	size_t length = 0;

	while (length < size) {
		ssize_t got = read(fd, (char *)into + length, size - length);

		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return -errno;
		length += got > 0 ? (size_t)got : 0;
	}
	return (ssize_t)length;
}

int rs_proc_read(struct rs_proc_text *text, int dir, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RS_AUTO_CLOSE int fd = open_formatted(dir, 0, format, arguments);

	va_end(arguments);
	ssize_t length = fd < 0 ? fd : rs_proc_read_all(fd, text->bytes, sizeof text->bytes - 1);

	text->length = length > 0 ? (size_t)length : 0;
	text->bytes[text->length] = '\0';
	if (length < 0)
		return (int)length;
	return text->length == sizeof text->bytes - 1 ? -EFBIG : 0;
}

bool rs_proc_field(const struct rs_proc_text *text, const char *key, struct rs_cursor *value)
{
	struct rs_cursor in = rs_cursor_over(text->bytes, text->length);

	/* The kernel escapes line ends in a task's name, so a name cannot forge a field. */
	while (rs_cursor_until(&in, '\n', value)) {
		if (rs_cursor_literal(value, key) && rs_cursor_literal(value, ":")) {
			rs_cursor_skip_blanks(value);
			return true;
		}
	}
	return false;
}

uint64_t rs_proc_number(const struct rs_proc_text *text, const char *key, unsigned base,
			uint64_t otherwise)
{
	struct rs_cursor value;
	uint64_t number;

	if (rs_proc_field(text, key, &value) && rs_cursor_number(&value, base, &number))
		return number;
	return otherwise;
}

bool rs_proc_parse_syscall(const struct rs_proc_text *text, struct rs_context *context)
{
	struct rs_cursor in = rs_cursor_over(text->bytes, text->length);
	uint64_t words[9] = { UINT64_MAX };
	/* Blocked outside a system call, a task shows only the last two. */
	size_t first = rs_cursor_literal(&in, "-1") ? RS_COUNT(words) - 2 : 1;

	if (first == 1 && !rs_cursor_number(&in, 10, &words[0]))
		return false;
	for (size_t i = first; i < RS_COUNT(words); i++)
		if (!rs_cursor_literal(&in, " 0x") || !rs_cursor_number(&in, 16, &words[i]))
			return false;
	*context = rs_context_of_call(words);
	return true;
}

int rs_tid_compare(const void *left, const void *right)
{
	pid_t a = *(const pid_t *)left;
	pid_t b = *(const pid_t *)right;

	return (a > b) - (a < b);
}

int rs_proc_list_threads(int tasks, struct rs_tids *tids)
{
	alignas(struct dirent64) char entries[32768];
	ssize_t length;

	tids->count = 0;
	if (lseek(tasks, 0, SEEK_SET) < 0)
		return -errno;
	while ((length = getdents64(tasks, entries, sizeof entries)) > 0) {
		for (ssize_t at = 0; at < length;) {
			const struct dirent64 *entry = (const void *)(entries + at);
			pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

			if (tid > 0 && !rs_array_push(tids, tid))
				return -ENOMEM;
			at += entry->d_reclen;
		}
	}
	return length < 0 ? -errno : 0;
}

size_t rs_proc_count_threads(int tasks)
{
	struct stat status;

	/* proc_task_getattr adds the number of threads to the two links of any folder. */
	return fstat(tasks, &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

char rs_proc_thread_state(int tasks, pid_t tid)
{
	struct rs_proc_text status;
	struct rs_cursor value;
	char state = 'X';

	rs_proc_read(&status, tasks, "%d/status", tid);
	if (rs_proc_field(&status, "State", &value))
		rs_cursor_copy(&value, &state, 1);
	return state;
}

bool rs_proc_read_name(int comm, char *name, size_t size)
{
	ssize_t length = comm < 0 ? 0 : pread(comm, name, size, 0);

	name[length > 0 ? length - 1 : 0] = '\0'; /* over the line end */
	return length > 0;
}

void rs_proc_thread_name(int tasks, pid_t tid, char *name, size_t size)
{
	RS_AUTO_CLOSE int fd = rs_proc_open(tasks, 0, "%d/comm", tid);

	rs_proc_read_name(fd, name, size);
}

int rs_proc_yama_scope(void)
{
	struct rs_proc_text scope;

	rs_proc_read(&scope, AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope");
	return (int)strtol(scope.bytes, NULL, 10);
}

uint64_t rs_proc_bytes(const struct rs_proc_text *text, const char *key)
{
	return rs_proc_number(text, key, 10, 0) * RS_KIB;
}

bool rs_proc_ids_are(const struct rs_proc_text *status, const char *key, uint64_t own)
{
	struct rs_cursor ids;
	uint64_t id;

	if (!rs_proc_field(status, key, &ids))
		return false;
	for (int i = 0; i < 3; i++)
		if (!rs_cursor_number(&ids, 10, &id) || id != own)
			return false;
	return true;
}
