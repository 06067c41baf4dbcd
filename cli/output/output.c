#include "cli/output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/util.h"
#include "base/write_all.h"

static int write_error;
static int destination = STDOUT_FILENO;
static sighandler_t on_broken_pipe, on_file_too_large;

/* The C library's own stream fails on a full pipe that does not block. */
static ssize_t write_out(void *unused, const char *bytes, size_t size)
{
	(void)unused;
	if (!write_error)
		write_error = rs_write_all(destination, bytes, size);
	errno = write_error;
	return write_error ? 0 : (ssize_t)size;
}

/* Otherwise a file that we open would get its number, and with that our messages. */
static void occupy_if_closed(int fd)
{
	int unwritable = fcntl(fd, F_GETFD) < 0 ? open("/", O_PATH | O_CLOEXEC) : fd;

	if (unwritable != fd && dup3(unwritable, fd, O_CLOEXEC) >= 0)
		close(unwritable);
}

void output_start(void)
{
	static char buffer[64 * 1024];

	occupy_if_closed(STDOUT_FILENO);
	occupy_if_closed(STDERR_FILENO);
	stdout = must_get(fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_out }));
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

bool output_hold(void)
{
	const char *folder = getenv("TMPDIR");
	RS_AUTO_FREE char *path =
		formatted("%s/rootscan-XXXXXX", folder && *folder ? folder : P_tmpdir);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return false;
	unlink(path);
	fflush(stdout);
	destination = fd;
	return true;
}

void output_release(void)
{
	RS_AUTO_CLOSE int held = destination;
	uint64_t size = output_mark();
	char bytes[BUFSIZ];
	ssize_t length;

	destination = STDOUT_FILENO;
	for (uint64_t at = 0; at < size && !write_error; at += (uint64_t)length) {
		length = pread(held, bytes, rs_min(sizeof bytes, size - at), (off_t)at);
		if (length > 0)
			put_span(bytes, bytes + length);
		else
			write_error = EIO;
	}
}

uint64_t output_mark(void)
{
	fflush(stdout);
	return (uint64_t)lseek(destination, 0, SEEK_CUR);
}

void output_rewind(uint64_t mark)
{
	fflush(stdout);
	lseek(destination, (off_t)mark, SEEK_SET);
}

int output_flush(void)
{
	fflush(stdout);
	return write_error;
}

bool output_failed(void)
{
	return write_error != 0;
}

enum exit_status output_finish(enum exit_status status)
{
	if (is_failure(status))
		return status;
	fflush(stdout);
	/* A network file system may report a full disk only on closing. */
	if (!write_error && close(STDOUT_FILENO) != 0)
		write_error = errno;
	if (!write_error)
		return status;
	if (write_error == EPIPE) {
		signal(SIGPIPE, SIG_DFL);
		raise(SIGPIPE);
	}
	return fail(EXIT_FAILED, "cannot write the report: %s; %s", strerror(write_error),
		    fix_for(write_error, "send standard output elsewhere"));
}

char *format_decimal(char *at, uint64_t value)
{
	char digits[NUMBER_SIZE];
	size_t count = 0;

	do
		digits[count++] = (char)('0' + value % 10);
	while ((value /= 10) != 0);
	while (count > 0)
		*at++ = digits[--count];
	return at;
}

char *format_hex(char *at, uint64_t value, unsigned digits)
{
	unsigned needed = (67 - (unsigned)__builtin_clzll(value | 1)) / 4;

	for (uint64_t left = rs_max(needed, digits); left > 0; left--)
		*at++ = "0123456789abcdef"[value >> 4 * (left - 1) & 15];
	return at;
}

char *format_wide_hex(char *at, const uint64_t *words, unsigned bits)
{
	while (bits > 0) {
		unsigned word = (bits - 1) / 64;

		at = format_hex(at, words[word], (bits - word * 64 + 3) / 4);
		bits = word * 64;
	}
	return at;
}
