#include "libclient/private_daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "libclient/daemon_path.h"
#include "protocol/deadline.h"

enum {
	DAEMON_SOCKET_FD = 3,
	WAIT_BY_PIDFD = 3, /* P_PIDFD, which glibc names only from 2.36 */
	FATE_TIMEOUT_MS = 100,
	EXIT_TIMEOUT_MS = 1000,
	/* A large child takes seconds to die. Once the caller has exited, the end of its container
	 * or service would kill the tracer, and leave the target a zombie. */
	REAPING_TIMEOUT_MS = 90000,
};

/* The path may lie in `buffer`, of PATH_MAX bytes. NULL if there is no such program. */
static const char *find_program(char *buffer)
{
	const char *chosen = secure_getenv("ROOTSCAND");

	if (chosen && *chosen)
		return chosen;
	return rs_daemon_path(buffer) ? buffer : NULL;
}

/* In a session of its own, so that Ctrl-Z cannot stop it while it has a target stopped. This and
 * the next give zero or an errno value, as posix_spawn does. */
static int spawn_detached(pid_t *pid, const char *program,
			  const posix_spawn_file_actions_t *actions)
{
	char name[] = "rootscand";
	char option[] = "--private";
	char *arguments[] = { name, option, NULL };
	posix_spawnattr_t attributes;
	sigset_t signals;
	int error = posix_spawnattr_init(&attributes);

	if (error)
		return error;
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
							      POSIX_SPAWN_SETSIGDEF);
	if (!error)
		error = posix_spawn(pid, program, actions, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	return error;
}

static int spawn(pid_t *pid, const char *program, int socket_fd)
{
	bool inherits_stderr = fcntl(STDERR_FILENO, F_GETFD) == 0;
	int last_unused = inherits_stderr ? STDOUT_FILENO : STDERR_FILENO;
	posix_spawn_file_actions_t actions;
	int error = posix_spawn_file_actions_init(&actions);

	if (error)
		return error;
	error = posix_spawn_file_actions_adddup2(&actions, socket_fd, DAEMON_SOCKET_FD);
	/* A file that is of no use to anyone. Unlike /dev/null, it is there wherever we work. */
	for (int fd = STDIN_FILENO; fd <= last_unused && error == 0; fd++)
		error = posix_spawn_file_actions_addopen(&actions, fd, "/proc/self/comm", O_RDONLY,
							 0);
	if (!error)
		error = spawn_detached(pid, program, &actions);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

int rs_private_daemon_start(struct rs_private_daemon *daemon, struct rs_error *err)
{
	char buffer[PATH_MAX];
	const char *program = find_program(buffer);
	int ends[2];
	pid_t pid = 0;

	if (!program)
		return rs_fail(err, RS_EDAEMON,
			       "cannot find rootscand near librootscan; install both together, or "
			       "set ROOTSCAND to its path");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return rs_fail_os(err, errno, "cannot make a socket for a private daemon");
	int error = spawn(&pid, program, ends[1]);

	close(ends[1]);
	if (error) {
		close(ends[0]);
		if (error == EMFILE)
			return rs_fail_os(err, error, "cannot start %s", program);
		return rs_fail(
			err, RS_EDAEMON,
			"cannot start %s: %s; install rootscand, or set ROOTSCAND to its path",
			program, strerrordesc_np(error));
	}
	daemon->pid = pid;
	daemon->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	return ends[0];
}

static bool ends_within(const struct rs_private_daemon *daemon, int timeout_ms)
{
	return rs_poll_until(daemon->pidfd, POLLIN, rs_deadline_after(timeout_ms)) > 0;
}

/* Zero if there is nothing to wait for, as when the caller ignores SIGCHLD or reaps for itself. */
static siginfo_t wait_now(const struct rs_private_daemon *daemon, int options)
{
	siginfo_t info = { 0 };

	waitid((idtype_t)WAIT_BY_PIDFD, (id_t)daemon->pidfd, &info, WEXITED | WNOHANG | options);
	return info;
}

void rs_private_daemon_fate(const struct rs_private_daemon *daemon, char *text, size_t size)
{
	text[0] = '\0';
	if (daemon->pidfd < 0 || !ends_within(daemon, FATE_TIMEOUT_MS))
		return;
	siginfo_t info = wait_now(daemon, WNOWAIT);

	if (info.si_pid != 0)
		(void)snprintf(text, size, " (%s %d)",
			       info.si_code == CLD_EXITED ? "exit status" : "killed by signal",
			       info.si_status);
}

void rs_private_daemon_reap(const struct rs_private_daemon *daemon)
{
	if (daemon->pidfd < 0)
		return;
	if (!ends_within(daemon,
			 daemon->was_asked_to_fork ? REAPING_TIMEOUT_MS : EXIT_TIMEOUT_MS)) {
		syscall(SYS_pidfd_send_signal, daemon->pidfd, SIGKILL, NULL, 0);
		ends_within(daemon, EXIT_TIMEOUT_MS);
	}
	wait_now(daemon, 0);
}
