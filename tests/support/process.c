#include "tests/support/process.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/util.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

enum {
	EXIT_NOT_STARTED = 127,
	EXIT_SIGNALLED = 128
};

static void end_process(void *object)
{
	struct process *process = object;

	rs_close(&process->input);
	rs_close(&process->output);
	if (process->reaped)
		return;
	kill(-process->pid, SIGKILL);
	waitpid(process->pid, NULL, 0);
}

static void become_child(int input, int output)
{
	if (setpgid(0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0)
		_exit(EXIT_NOT_STARTED);
	/* For programs that are not ours, where Yama restricts tracing. It outlasts an exec. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

struct process *process_fork(void)
{
	struct process *process = allocate(sizeof *process);
	int input[2], output[2];

	assert_int_equal(pipe2(input, O_CLOEXEC), 0);
	assert_int_equal(pipe2(output, O_CLOEXEC), 0);
	assert_int_equal(fflush(NULL), 0);
	*process = (struct process){ .pid = fork(), .input = input[1], .output = output[0] };
	assert_true(process->pid >= 0);
	if (process->pid == 0) {
		become_child(input[0], output[1]);
		rs_close(&process->input);
		rs_close(&process->output);
	} else {
		/* On both sides, so that the group exists whichever runs first. */
		setpgid(process->pid, process->pid);
		defer(end_process, process);
	}
	close(input[0]);
	close(output[1]);
	return process;
}

static _Noreturn void execute(const char *const argv[])
{
	execvp(argv[0], (char *const *)argv);
	perror(argv[0]);
	_exit(EXIT_NOT_STARTED);
}

struct process *process_start(const char *const argv[])
{
	struct process *process = process_fork();

	if (process->pid == 0)
		execute(argv);
	return process;
}

/* Shows what the pipe holds without taking it, since tests also read a process's output directly.
 */
static ssize_t peek(int pipe, char *text, size_t size)
{
	int copy[2];

	assert_int_equal(pipe2(copy, O_CLOEXEC), 0);
	ssize_t length = tee(pipe, copy[1], size, 0);

	if (length > 0)
		length = read(copy[0], text, (size_t)length);
	close(copy[0]);
	close(copy[1]);
	return length;
}

char *process_read_line(const struct process *process)
{
	struct pollfd output = { .fd = process->output, .events = POLLIN };
	char line[LINE_MAX];

	for (size_t length = 0; length < LINE_MAX;) {
		if (poll(&output, 1, PATIENCE_US / RS_MILLISECOND) != 1)
			fail_msg("process %d prints nothing", process->pid);
		ssize_t waiting = peek(output.fd, line + length, LINE_MAX - length);

		if (waiting <= 0)
			return NULL;
		const char *end = memchr(line + length, '\n', (size_t)waiting);
		size_t part = end ? (size_t)(end + 1 - line) - length : (size_t)waiting;

		assert_int_equal(read(output.fd, line + length, part), part);
		length += part;
		if (end)
			return format("%.*s", (int)length - 1, line);
	}
	fail_msg("process %d prints too long a line", process->pid);
	return NULL;
}

static bool has_ended(pid_t pid)
{
	siginfo_t info = { 0 };

	assert_int_equal(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT), 0);
	return info.si_pid == pid;
}

int process_finish(struct process *process)
{
	int status;

	rs_close(&process->input);
	await(has_ended(process->pid));
	/* Until the leader is reaped, the group's id cannot be anyone else's. */
	kill(-process->pid, SIGKILL);
	assert_int_equal(waitpid(process->pid, &status, 0), process->pid);
	process->reaped = true;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
}

static char *read_from_start(int fd)
{
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return read_to_end(fd);
}

struct outcome run(const char *const argv[])
{
	RS_AUTO_CLOSE int out = memfd_create("stdout", MFD_CLOEXEC);
	RS_AUTO_CLOSE int err = memfd_create("stderr", MFD_CLOEXEC);
	struct process *process = process_fork();

	if (process->pid == 0) {
		if (dup2(out, STDOUT_FILENO) < 0 || dup2(err, STDERR_FILENO) < 0)
			_exit(EXIT_NOT_STARTED);
		execute(argv);
	}
	int status = process_finish(process);

	return (struct outcome){ status, read_from_start(out), read_from_start(err) };
}

char *output_of(const char *const argv[])
{
	struct outcome outcome = run(argv);

	if (outcome.status != 0)
		fail_msg("%s ended with status %d: %s", argv[0], outcome.status, outcome.err);
	return outcome.out;
}

const char *require_program(const char *program)
{
	const char *search = getenv("PATH");
	char *folders = format("%s:/usr/sbin", search ? search : "");

	for (const char *folder; (folder = strsep(&folders, ":"));) {
		const char *path = format("%s/%s", folder, program);

		if (access(path, X_OK) == 0)
			return path;
	}
	print_message("%s is not installed\n", program);
	skip();
	return NULL;
}
