#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_error;
static sighandler_t on_broken_pipe, on_file_too_large;

void output_start(void)
{
	static char buffer[64 * 1024];

	/* The connection is closed in order first, and a file at its size limit gets a message. */
	on_broken_pipe = signal(SIGPIPE, SIG_IGN);
	on_file_too_large = signal(SIGXFSZ, SIG_IGN);
	setvbuf(stdout, buffer, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, sizeof buffer);
	setvbuf(stderr, NULL, _IOLBF, 0);
}

void output_restore_signals(void)
{
	signal(SIGPIPE, on_broken_pipe);
	signal(SIGXFSZ, on_file_too_large);
}

bool is_same_file(const char *first, const char *second)
{
	struct stat a, b;

	if (!first || !second)
		return false;
	if (stat(first, &a) != 0 || stat(second, &b) != 0)
		return strcmp(first, second) == 0;
	return S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

enum exit_status output_redirect(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0666);

	if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0)
		return fail(EXIT_FAILED, "cannot write to %s: %s; give --output another file", path,
			    strerror(errno));
	if (fd != STDOUT_FILENO)
		close(fd);
	return EXIT_DONE;
}

bool output_failed(void)
{
	if (!write_error && ferror_unlocked(stdout))
		write_error = errno ? errno : EIO;
	return write_error != 0;
}

enum exit_status output_finish(enum exit_status status)
{
	if (status == EXIT_USAGE || status == EXIT_FAILED)
		return status;
	/* A network file system may report a full disk only on closing. */
	if (!output_failed() && (fflush(stdout) != 0 || close(STDOUT_FILENO) != 0))
		write_error = errno;
	if (!write_error)
		return status;
	if (write_error == EPIPE) {
		signal(SIGPIPE, SIG_DFL);
		raise(SIGPIPE);
	}
	return fail(EXIT_FAILED, "cannot write the report: %s; %s", strerror(write_error),
		    write_error == ENOSPC || write_error == EDQUOT
			    ? "free some space, or send it elsewhere"
			    : "send standard output elsewhere");
}

void put_decimal(uint64_t value)
{
	char digits[20];
	size_t count = 0;

	do
		digits[count++] = (char)('0' + value % 10);
	while ((value /= 10) != 0);
	while (count > 0)
		put_char(digits[--count]);
}

void put_hex(uint64_t value, unsigned digits)
{
	char text[16];
	size_t start = sizeof text;

	do {
		text[--start] = "0123456789abcdef"[value & 15];
		value >>= 4;
	} while (start > 0 && (value != 0 || sizeof text - start < digits));
	fwrite_unlocked(text + start, 1, sizeof text - start, stdout);
}

void put_wide_hex(const uint64_t *words, unsigned bits)
{
	while (bits > 0) {
		unsigned word = (bits - 1) / 64;

		put_hex(words[word], (bits - word * 64 + 3) / 4);
		bits = word * 64;
	}
}
