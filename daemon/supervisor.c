#include "daemon/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/open_files.h"
#include "daemon/filter_helper.h"
#include "daemon/host.h"
#include "daemon/log.h"
#include "daemon/request_log.h"
#include "daemon/sandbox.h"
#include "daemon/tracer.h"
#include "protocol/deadline.h"

#define ACCEPT_RETRY_US (100 * RS_MILLISECOND)
#define LOG_PATIENCE_US (100 * RS_MILLISECOND)
#define LAST_WAIT_US RS_SECOND /* for killed tracers, which the kernel may hold up */

struct child {
	pid_t pid;
	uid_t client;
	struct rs_account account;
};

enum phase {
	SERVING,
	DRAINING,
	KILLING,
	ENDED
};

struct supervisor {
	struct rs_settings *settings;
	pid_t filter_helper; /* or 0 */
	struct rs_listener listener;
	struct rs_ledger *ledger; /* NULL without a max_memory */
	int signals;
	int drain[2]; /* tracers watch [0], and only we hold [1] */
	struct {
		RS_ARRAY_OF(struct child);
	} tracers;
	enum phase phase;
	uint64_t phase_ends;
	uint64_t accept_again; /* after a failure that would only repeat; 0 after a success */
	uint64_t watchdog_us;  /* 0 without one */
	uint64_t next_heartbeat;
	uint64_t lost_lines;
};

static void interrupt_only(int signal_number)
{
	(void)signal_number;
}

static void interrupt_every(suseconds_t us)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, us }, { 0, us } }, NULL);
}

/* A log that nobody reads costs one short wait, and then our lines. The timer is for a tracer
 * that takes the room which poll saw: a descriptor shared with others cannot be made O_NONBLOCK. */
static bool begin_logging(struct supervisor *supervisor)
{
	int patience_ms = supervisor->lost_lines ? 0 : LOG_PATIENCE_US / RS_MILLISECOND;

	if (supervisor->settings->private_daemon)
		return false;
	if (poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, patience_ms) <= 0) {
		supervisor->lost_lines++;
		return false;
	}
	interrupt_every(LOG_PATIENCE_US);
	if (supervisor->lost_lines)
		rs_log("the log was blocked; lines lost: %" PRIu64, supervisor->lost_lines);
	supervisor->lost_lines = 0;
	return true;
}

#define WITHOUT_HANGING(supervisor, logging)     \
	do {                                     \
		if (begin_logging(supervisor)) { \
			logging;                 \
			interrupt_every(0);      \
		}                                \
	} while (0)

/* An image is as large as its target, and the kernel must not choose the target. */
static void volunteer_for_oom_killer(void)
{
	RS_AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (write(score, "1000", 4) < 0)
		return; /* no reason not to serve */
}

static int watch_signals(struct supervisor *supervisor, struct rs_error *err)
{
	sigset_t handled;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN); /* a log at its size limit is one that cannot be written */
	signal(SIGCHLD, SIG_DFL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt_only }, NULL);
	/* Tracers inherit the mask, so that a Ctrl-C at the daemon's terminal ends no pause. */
	sigemptyset(&handled);
	sigaddset(&handled, SIGCHLD);
	sigaddset(&handled, SIGTERM);
	sigaddset(&handled, SIGINT);
	sigprocmask(SIG_SETMASK, &handled, NULL);
	supervisor->signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
	return supervisor->signals < 0 ? rs_fail_os(err, errno, "cannot watch for signals") : RS_OK;
}

static int confine(struct supervisor *supervisor, struct rs_error *err)
{
	struct rlimit files;

	/* A tracer keeps a descriptor for each library of its target. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	volunteer_for_oom_killer();
	if (pipe2(supervisor->drain, O_CLOEXEC) < 0)
		return rs_fail_os(err, errno, "cannot make the daemon's pipe");
	if (watch_signals(supervisor, err) < 0)
		return err->code;
	supervisor->filter_helper =
		rs_filter_helper_start(supervisor->settings, &supervisor->settings->filter_reader);
	unsigned allowances = rs_sandbox_allowances(supervisor->settings);

	if (rs_sandbox_drop_privileges(RS_SUPERVISOR, allowances, err) < 0)
		return err->code;
	return rs_sandbox_filter_calls(RS_SUPERVISOR, allowances, err);
}

/* Only root's own connections count against root, so that others cannot lock it out. */
static int check_room(const struct supervisor *supervisor, uid_t client, struct rs_error *err)
{
	const struct rs_settings *settings = supervisor->settings;
	size_t own = 0;

	for (size_t i = 0; i < supervisor->tracers.count; i++)
		own += supervisor->tracers.at[i].client == client;
	if (own >= settings->connections_per_user)
		return rs_fail(err, RS_ELIMIT,
			       "user %u has as many connections as the daemon allows (%zu); close "
			       "one, or raise its max_connections_per_user",
			       client, own);
	if ((client == 0 ? own : supervisor->tracers.count) >= settings->connections)
		return rs_fail(err, RS_ELIMIT,
			       "the daemon has as many connections as it allows (%" PRIu64
			       "); try again later, or raise its max_connections",
			       settings->connections);
	return RS_OK;
}

static int start_tracer(struct supervisor *supervisor, int connection, uid_t client,
			struct rs_error *err)
{
	if (!rs_array_reserve(&supervisor->tracers, supervisor->tracers.count + 1))
		return rs_fail_memory(err);
	struct rs_account account;

	if (!rs_account_open(&account, supervisor->ledger, RS_CONNECTION_BYTES))
		return rs_fail(err, RS_ELIMIT,
			       "the daemon's other connections hold all of its max_memory (%.1f "
			       "MiB); try again later, raise that, or use --private",
			       (double)supervisor->settings->most_memory / RS_MIB);
	pid_t tracer = fork();

	if (tracer < 0) {
		rs_account_lower(account, 0);
		return rs_fail_os(err, errno, "the daemon cannot start a tracer");
	}
	if (tracer == 0) {
		signal(SIGALRM, SIG_DFL);
		rs_close(&supervisor->listener.fd);
		rs_close(&supervisor->signals);
		rs_close(&supervisor->drain[1]);
		_exit(rs_tracer_serve(connection, supervisor->drain[0], supervisor->settings,
				      account));
	}
	supervisor->tracers.at[supervisor->tracers.count++] =
		(struct child){ tracer, client, account };
	close(connection);
	return RS_OK;
}

static void admit(struct supervisor *supervisor, int connection)
{
	struct ucred client = { .uid = (uid_t)-1, .gid = (gid_t)-1 };
	socklen_t size = sizeof client;
	struct rs_error err;

	/* Should this fail, so does the tracer's own question, and it refuses. */
	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &client, &size);
	if (check_room(supervisor, client.uid, &err) == RS_OK &&
	    rs_open_files_need(connection, RS_OPEN_FILES_OF_TRACER, &err) == RS_OK &&
	    start_tracer(supervisor, connection, client.uid, &err) == RS_OK)
		return;
	const struct rs_session refused = {
		.settings = supervisor->settings,
		.peer = { .pid = client.pid, .identity = { client.uid, client.gid } },
	};

	WITHOUT_HANGING(supervisor, rs_log_request(&refused, "CONNECT", 0, err.code, &err));
	rs_tracer_refuse(connection, &err);
}

static void accept_client(struct supervisor *supervisor)
{
	int connection = accept4(supervisor->listener.fd, NULL, NULL, SOCK_CLOEXEC);
	struct rs_error err;

	if (connection >= 0) {
		supervisor->accept_again = 0;
		admit(supervisor, connection);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		rs_error_set(&err, RS_ESYSTEM, errno,
			     "clients must wait, since none can be accepted");
		if (supervisor->accept_again == 0)
			WITHOUT_HANGING(supervisor, rs_log("%s", err.message));
		supervisor->accept_again = rs_now_us() + ACCEPT_RETRY_US;
	}
}

static void forget(struct supervisor *supervisor, pid_t tracer)
{
	for (size_t i = 0; i < supervisor->tracers.count; i++) {
		struct child *child = &supervisor->tracers.at[i];

		if (child->pid == tracer) {
			rs_account_lower(child->account, 0);
			*child = supervisor->tracers.at[--supervisor->tracers.count];
		}
	}
}

static void reap(struct supervisor *supervisor)
{
	int status;

	for (pid_t tracer; (tracer = waitpid(-1, &status, WNOHANG)) > 0;) {
		forget(supervisor, tracer);
		if (tracer != supervisor->filter_helper && WIFSIGNALED(status) &&
		    supervisor->phase < KILLING)
			WITHOUT_HANGING(supervisor, rs_log("tracer %d was killed by signal %d",
							   tracer, WTERMSIG(status)));
	}
}

static void begin_drain(struct supervisor *supervisor)
{
	const struct rs_settings *settings = supervisor->settings;

	supervisor->phase = DRAINING;
	supervisor->phase_ends = rs_now_us() + settings->drain_us;
	rs_listener_close(&supervisor->listener);
	rs_close(&supervisor->drain[1]);
	char state[64];

	(void)snprintf(state, sizeof state, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRIu64,
		       settings->drain_us + 2 * LAST_WAIT_US);
	/* A private daemon's NOTIFY_SOCKET would be its client's. */
	if (!settings->private_daemon)
		rs_host_notify(state);
}

/* The kernel lets a dead tracer's target go. */
static void kill_tracers(struct supervisor *supervisor)
{
	supervisor->phase = KILLING;
	supervisor->phase_ends = rs_now_us() + LAST_WAIT_US;
	for (size_t i = 0; i < supervisor->tracers.count; i++)
		kill(supervisor->tracers.at[i].pid, SIGKILL);
	if (supervisor->tracers.count > 0)
		WITHOUT_HANGING(supervisor, rs_log("the drain is over; connections cut: %zu",
						   supervisor->tracers.count));
}

static void advance_shutdown(struct supervisor *supervisor)
{
	if (supervisor->phase == SERVING)
		begin_drain(supervisor);
	else if (supervisor->phase == DRAINING)
		kill_tracers(supervisor);
	else
		supervisor->phase = ENDED;
}

static int serve(struct supervisor *supervisor, struct rs_error *err)
{
	supervisor->phase_ends = RS_NO_DEADLINE;
	supervisor->next_heartbeat = supervisor->watchdog_us ? 0 : RS_NO_DEADLINE;
	while (supervisor->phase != ENDED &&
	       (supervisor->listener.fd >= 0 || supervisor->tracers.count > 0)) {
		bool resting = rs_now_us() < supervisor->accept_again;
		struct pollfd watched[] = {
			{ .fd = supervisor->signals, .events = POLLIN },
			{ .fd = resting ? -1 : supervisor->listener.fd, .events = POLLIN },
		};
		uint64_t wake = rs_min(rs_min(supervisor->phase_ends, supervisor->next_heartbeat),
				       resting ? supervisor->accept_again : RS_NO_DEADLINE);
		struct signalfd_siginfo event;

		if (poll(watched, RS_COUNT(watched), rs_timeout_until(wake)) < 0 && errno != EINTR)
			return rs_fail_os(err, errno, "cannot wait for clients");
		while (read(supervisor->signals, &event, sizeof event) == sizeof event)
			if (event.ssi_signo != SIGCHLD)
				advance_shutdown(supervisor);
		reap(supervisor);
		if (rs_now_us() >= supervisor->phase_ends)
			advance_shutdown(supervisor);
		if (rs_now_us() >= supervisor->next_heartbeat) {
			rs_host_notify("WATCHDOG=1");
			supervisor->next_heartbeat = rs_now_us() + supervisor->watchdog_us / 3;
		}
		if (watched[1].revents && supervisor->phase == SERVING)
			accept_client(supervisor);
	}
	rs_close(&supervisor->settings->filter_reader.socket);
	if (supervisor->filter_helper != 0 && supervisor->tracers.count == 0)
		waitpid(supervisor->filter_helper, NULL, 0);
	return RS_OK;
}

int rs_supervise_listener(struct rs_listener listener, struct rs_settings *settings,
			  struct rs_error *err)
{
	struct supervisor supervisor = { .settings = settings, .listener = listener };

	/* Root has as many connections again. */
	if (settings->most_memory != 0)
		supervisor.ledger = rs_ledger_new(settings->most_memory, 2 * settings->connections);
	int status = settings->most_memory != 0 && !supervisor.ledger
			     ? rs_fail_memory(err)
			     : rs_host_join(&supervisor.watchdog_us, err);

	if (status == RS_OK)
		status = confine(&supervisor, err);
	if (status == RS_OK) {
		rs_host_notify("READY=1");
		status = serve(&supervisor, err);
	}
	rs_listener_close(&supervisor.listener);
	return status;
}

int rs_supervise_connection(int connection, struct rs_settings *settings, struct rs_error *err)
{
	struct supervisor supervisor = { .settings = settings, .listener.fd = -1 };

	if (confine(&supervisor, err) < 0) {
		rs_tracer_refuse(connection, err);
		return RS_OK; /* the client reports it, on the stderr that we share */
	}
	admit(&supervisor, connection);
	/* So that the helper ends with the tracer. */
	rs_close(&settings->filter_reader.socket);
	return serve(&supervisor, err);
}
