#include "daemon/filter_helper.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/socket.h>

#include "daemon/host.h"
#include "daemon/sandbox.h"
#include "libthread/filter_reader.h"

#define FILTER_SOCKET "/run/rootscan/filters"

enum {
	REQUESTS = RS_PASSED_SOCKET,
	ACTIVATED_IDLE_MS = 2000
};

static bool could_read_filters(void)
{
	struct rs_proc_text own;

	rs_proc_read(&own, AT_FDCWD, "/proc/self/status");
	return (rs_proc_number(&own, "CapEff", 16, 0) >> CAP_SYS_ADMIN & 1) &&
	       rs_proc_number(&own, "Seccomp", 10, 0) == SECCOMP_MODE_DISABLED;
}

static int serve(int idle_ms, struct rs_error *err)
{
	closefrom(REQUESTS + 1);
	if (rs_sandbox_keep_filter_reading(err) < 0)
		return err->code;
	rs_filter_reader_serve(REQUESTS, idle_ms);
	return RS_OK;
}

int rs_filter_helper_serve_activated(struct rs_error *err)
{
	const char *fix = "--filter-reader is for systemd's use; enable rootscan-filters.socket";
	int passed = rs_host_take_socket(SOCK_DGRAM, fix, err);

	if (passed <= 0)
		return passed < 0 ? passed : rs_fail(err, RS_EINVAL, "%s", fix);
	return serve(ACTIVATED_IDLE_MS, err);
}

static pid_t start_own(struct rs_filter_reader *reader)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return 0;
	RS_AUTO_CLOSE int theirs = ends[1];
	pid_t helper = fork();

	if (helper == 0) {
		close(ends[0]);
		dup2(theirs, REQUESTS);
		close_range(0, REQUESTS - 1, 0);
		_exit(serve(-1, &(struct rs_error){ 0 }) < 0);
	}
	reader->socket = ends[0];
	return helper < 0 ? 0 : helper;
}

pid_t rs_filter_helper_start(const struct rs_settings *settings, struct rs_filter_reader *reader)
{
	pid_t helper = 0;

	*reader = (struct rs_filter_reader){ .socket = -1 };
	if (!settings->read_filters) {
		reader->why_none = "this daemon does not read filters; set read_filters in its "
				   "configuration, or use --private as root";
	} else if (could_read_filters()) {
		helper = start_own(reader);
	} else if (settings->private_daemon) {
		reader->why_none =
			"its filters can be read only with CAP_SYS_ADMIN, and from outside "
			"any filter; run rootscan as root on the host";
	} else {
		reader->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
		reader->path = FILTER_SOCKET;
	}
	return helper;
}
