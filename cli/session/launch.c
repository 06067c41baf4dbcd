#include "cli/session/launch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/util.h"
#include "cli/arguments/settings.h"
#include "cli/output/output.h"
#include "cli/session/preload.h"

enum {
	EXIT_NOT_EXECUTED = 127
};

static sighandler_t on_interrupt, on_quit;
static bool keys_ignored;

static _Noreturn void run_child(int gate, char *const *argv, const char *preload)
{
	char go = 0;

	output_restore_signals();
	if (preload)
		preload_use(preload);
	/* Under Yama this admits our descendants too, of which the daemon is one. */
	prctl(PR_SET_PTRACER, getppid());
	if (write(gate, &go, 1) == 1 && TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
		execvp(argv[0], argv);
		int error = errno;

		send(gate, &error, sizeof error, MSG_NOSIGNAL);
	}
	_exit(EXIT_NOT_EXECUTED);
}

enum exit_status launch_prepare(struct launch *launch, const char *const *words, size_t count)
{
	RS_AUTO_FREE char **argv = must_get(calloc(count + 1, sizeof *argv));
	RS_AUTO_FREE char *preload = NULL;
	int ends[2];
	char ready;

	memcpy((void *)argv, (const void *)words, count * sizeof *argv);
	*launch = (struct launch){ .program = words[0], .gate = -1 };
	if (settings.stacks && preload_unpack(&preload) != EXIT_DONE)
		return EXIT_FAILED;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(EXIT_FAILED, "cannot make a socket: %s; raise `ulimit -n`",
			    strerror(errno));
	/* Were it ignored, the command's status would be lost. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();
	int error = errno;

	if (pid == 0) {
		signal(SIGCHLD, on_child);
		close(ends[0]);
		run_child(ends[1], argv, preload);
	}
	close(ends[1]);
	launch->gate = ends[0];
	if (pid < 0)
		return fail(EXIT_FAILED, "cannot start a process: %s; raise `ulimit -u`",
			    strerror(error));
	launch->pid = pid;
	if (TEMP_FAILURE_RETRY(read(launch->gate, &ready, 1)) != 1)
		return fail(EXIT_FAILED, "'%s' was killed before it began; try again", words[0]);
	return EXIT_DONE;
}

enum exit_status launch_release(struct launch *launch)
{
	int error;

	on_interrupt = signal(SIGINT, SIG_IGN);
	on_quit = signal(SIGQUIT, SIG_IGN);
	keys_ignored = true;
	send(launch->gate, "", 1, MSG_NOSIGNAL);
	ssize_t got = TEMP_FAILURE_RETRY(read(launch->gate, &error, sizeof error));

	rs_close(&launch->gate);
	if (got != sizeof error)
		return EXIT_DONE;
	return fail(
		EXIT_FAILED, "cannot execute '%s': %s; %s", launch->program, strerror(error),
		error == ENOENT
			? "check its name and PATH, and write ./NAME for a program in this folder"
			: "give a program that you may execute");
}

void launch_wait(struct launch *launch)
{
	rs_close(&launch->gate);
	if (launch->pid != 0)
		TEMP_FAILURE_RETRY(waitpid(launch->pid, &launch->wait_status, 0));
	launch->pid = 0;
	if (keys_ignored) {
		signal(SIGINT, on_interrupt);
		signal(SIGQUIT, on_quit);
		keys_ignored = false;
	}
}

enum exit_status launch_judge(const struct launch *launch, enum exit_status status)
{
	int ended = launch->wait_status;

	if (is_failure(status) || ended == 0)
		return status;
	if (WIFSIGNALED(ended))
		return fail(EXIT_FAILED,
			    "'%s' was killed by signal %d (%s), and the report is of that moment; "
			    "fix that first",
			    launch->program, WTERMSIG(ended), strsignal(WTERMSIG(ended)));
	return fail(
		EXIT_FAILED,
		"'%s' failed with exit status %d, and the report is of that run; fix that first",
		launch->program, WEXITSTATUS(ended));
}
