#include "daemon/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/util.h"
#include "daemon/log.h"
#include "daemon/sandbox.h"
#include "daemon/tracer.h"

struct supervisor {
	const struct rs_settings *settings;
	int listener; /* or -1 */
	int signals;
	size_t tracers;
};

static int confine(struct supervisor *supervisor, struct rs_error *err)
{
	struct rlimit files;
	sigset_t handled;

	/* A tracer keeps a descriptor for each library of its target. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	/* Tracers inherit the mask, so that a Ctrl-C at the daemon's terminal ends no pause. */
	sigemptyset(&handled);
	sigaddset(&handled, SIGCHLD);
	sigaddset(&handled, SIGTERM);
	sigaddset(&handled, SIGINT);
	sigprocmask(SIG_BLOCK, &handled, NULL);
	supervisor->signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
	if (supervisor->signals < 0)
		return rs_fail_os(err, errno, "cannot watch for signals");
	if (rs_sandbox_drop_privileges(RS_SUPERVISOR, err) < 0)
		return err->code;
	return rs_sandbox_filter_calls(RS_SUPERVISOR, supervisor->settings->private_daemon, err);
}

static void admit(struct supervisor *supervisor, int connection)
{
	struct rs_error err;

	pid_t tracer = fork();

	if (tracer == 0) {
		rs_close(&supervisor->listener);
		rs_close(&supervisor->signals);
		_exit(rs_tracer_serve(connection, -1, supervisor->settings));
	}
	if (tracer > 0) {
		supervisor->tracers++;
		close(connection);
		return;
	}
	rs_error_set(&err, RS_ESYSTEM, errno, "the daemon cannot start a tracer");
	rs_tracer_refuse(connection, &err);
}

static void reap(struct supervisor *supervisor)
{
	int status;

	for (pid_t tracer; (tracer = waitpid(-1, &status, WNOHANG)) > 0; supervisor->tracers--)
		if (WIFSIGNALED(status) && !supervisor->settings->private_daemon)
			rs_log("tracer %d was killed by signal %d", tracer, WTERMSIG(status));
}

static int serve(struct supervisor *supervisor, struct rs_error *err)
{
	while (supervisor->listener >= 0 || supervisor->tracers > 0) {
		struct pollfd watched[] = { { .fd = supervisor->signals, .events = POLLIN },
					    { .fd = supervisor->listener, .events = POLLIN } };
		struct signalfd_siginfo event;

		if (poll(watched, RS_COUNT(watched), -1) < 0 && errno != EINTR)
			return rs_fail_os(err, errno, "cannot wait for clients");
		while (read(supervisor->signals, &event, sizeof event) == sizeof event)
			if (event.ssi_signo != SIGCHLD)
				return RS_OK;
		reap(supervisor);
		int connection = watched[1].revents
					 ? accept4(supervisor->listener, NULL, NULL, SOCK_CLOEXEC)
					 : -1;

		if (connection >= 0)
			admit(supervisor, connection);
	}
	return RS_OK;
}

int rs_supervise_listener(int listener, const struct rs_settings *settings, struct rs_error *err)
{
	struct supervisor supervisor = { .settings = settings, .listener = listener };

	return confine(&supervisor, err) < 0 ? err->code : serve(&supervisor, err);
}

int rs_supervise_connection(int connection, const struct rs_settings *settings,
			    struct rs_error *err)
{
	struct supervisor supervisor = { .settings = settings, .listener = -1 };

	if (confine(&supervisor, err) < 0) {
		rs_tracer_refuse(connection, err);
		return err->code;
	}
	admit(&supervisor, connection);
	return serve(&supervisor, err);
}
