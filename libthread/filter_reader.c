#include "libthread/filter_reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/write_all.h"
#include "libthread/fork_safety.h"
#include "libthread/pause.h"
#include "libthread/tracing.h"
#include "libthread/waits.h"

#define STOP_LIMIT_US RS_SECOND
#define FAILED "the reader of seccomp filters "
#define ENABLE "run `systemctl enable --now rootscan-filters.socket`"

enum {
	ANSWER_PATIENCE_MS = 10000, /* systemd may have to start it */
	TASKS = 0,                  /* the descriptors of a request */
	ANSWER = 1
};

struct request {
	pid_t pid, tid;
	uint32_t restart_timed_waits;
};

union descriptors {
	struct cmsghdr heading;
	char bytes[CMSG_SPACE(2 * sizeof(int))];
};

struct reading {
	struct rs_stop stop;
	struct rs_filter_report report;
	struct rs_filters filters;
};

/* The oldest has the number 0, so one that is added meanwhile shifts none. */
static int read_programs(struct reading *reading, pid_t tid, struct rs_error *err)
{
	struct rs_filters *filters = &reading->filters;

	for (;; reading->report.programs++) {
		if (!rs_array_reserve(filters, filters->count + 1 + BPF_MAXINSNS))
			return rs_fail_memory(err);
		struct sock_filter *heading = filters->at + filters->count;
		long length = rs_trace(PTRACE_SECCOMP_GET_FILTER, tid, reading->report.programs,
				       (uintptr_t)(heading + 1));

		if (length < 0)
			break;
		*heading = (struct sock_filter){ .k = (uint32_t)length };
		filters->count += 1 + (size_t)length;
	}
	if (errno == ENOENT)
		return RS_OK;
	if (errno == ESRCH)
		return rs_fail(err, RS_EAGAIN,
			       "a thread has ended, or is in an uninterruptible wait");
	return rs_fork_object(
		err, "the process is under seccomp, and %s",
		errno == EACCES
			? "its filters can be read only with the host's CAP_SYS_ADMIN, and from "
			  "outside any filter; run rootscan as root on the host"
			: "this kernel does not show filters; it needs CONFIG_CHECKPOINT_RESTORE");
}

static int read_while_stopped(void *context, struct rs_error *err)
{
	struct reading *reading = context;
	const struct rs_tracee *thread = rs_stop_witness(&reading->stop);

	reading->report.registers = thread->registers;
	if (read_programs(reading, thread->tid, err) < 0)
		return err->code;
	/* This very stop must not make the thread call what it may not. */
	const struct seccomp_data restart = rs_filtered_restart(&thread->registers);

	if (!rs_filters_pass(rs_filters_judge(&reading->filters, &restart))) {
		reading->report.restart_is_forbidden = true;
		reading->stop.interrupted_waits += rs_wait_end(thread->tid, &thread->registers);
	}
	return RS_OK;
}

static void answer(struct request request, const int descriptors[2])
{
	const struct rs_target target = { .pid = request.pid,
					  .known_as = request.pid,
					  .pidfd = -1,
					  .dir = -1,
					  .tasks = descriptors[TASKS] };
	struct reading reading = { .stop = { .target = &target,
					     .selected = { .at = &request.tid, .count = 1 },
					     .max_pause_us = STOP_LIMIT_US,
					     .restart_timed_waits = request.restart_timed_waits } };
	struct rs_filter_report *report = &reading.report;

	report->err.code = rs_pause(&reading.stop, read_while_stopped, &reading, &report->err);
	report->stops = reading.stop.began_us != 0;
	report->pause_us = reading.stop.pause_us;
	report->restarted_waits = reading.stop.restarted_waits;
	report->interrupted_waits = reading.stop.interrupted_waits;
	report->length = reading.filters.count;
	if (rs_write_all(descriptors[ANSWER], report, sizeof *report) == 0)
		rs_write_all(descriptors[ANSWER], reading.filters.at,
			     report->length * sizeof *reading.filters.at);
}

/* False at the end. */
static bool serve_one(int requests)
{
	struct request request;
	union descriptors passed = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &request, sizeof request },
				  .msg_iovlen = 1,
				  .msg_control = &passed,
				  .msg_controllen = sizeof passed };
	ssize_t length = recvmsg(requests, &message, MSG_DONTWAIT);
	int descriptors[2] = { -1, -1 };

	if (passed.heading.cmsg_type == SCM_RIGHTS)
		memcpy(descriptors, CMSG_DATA(&passed.heading),
		       passed.heading.cmsg_len - CMSG_LEN(0));
	if (length == sizeof request && descriptors[ANSWER] >= 0 && fork() == 0) {
		close(requests);
		signal(SIGCHLD, SIG_DFL);
		answer(request, descriptors);
		_exit(EXIT_SUCCESS);
	}
	rs_close(&descriptors[TASKS]);
	rs_close(&descriptors[ANSWER]);
	return length > 0;
}

void rs_filter_reader_serve(int requests, int idle_ms)
{
	signal(SIGCHLD, SIG_IGN);
	while (poll(&(struct pollfd){ .fd = requests, .events = POLLIN }, 1, idle_ms) > 0 &&
	       serve_one(requests))
		continue;
	wait(NULL); /* for all */
}

int rs_filter_reader_check(const struct rs_filter_reader *reader, struct rs_error *err)
{
	if (reader->why_none)
		return rs_fork_object(err, "the process is under seccomp, and %s",
				      reader->why_none);
	if (reader->path && faccessat(AT_FDCWD, reader->path, F_OK, 0) < 0)
		return rs_fork_object(err, "the process is under seccomp, and " FAILED
					   "does not listen; " ENABLE);
	return RS_OK;
}

/* Gives where the answer will come. */
static int send_request(const struct rs_capture_plan *plan, pid_t tid, struct rs_error *err)
{
	const struct rs_filter_reader *reader = &plan->filter_reader;
	struct request request = { plan->target->pid, tid, plan->restart_timed_waits };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	union descriptors passed = { .heading = { .cmsg_len = CMSG_LEN(2 * sizeof(int)),
						  .cmsg_level = SOL_SOCKET,
						  .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &request, sizeof request },
				  .msg_iovlen = 1,
				  .msg_control = &passed,
				  .msg_controllen = sizeof passed };
	int ends[2];

	if (reader->path) {
		snprintf(address.sun_path, sizeof address.sun_path, "%s", reader->path);
		message.msg_name = &address;
		message.msg_namelen = sizeof address;
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return rs_fail_os(err, errno, "cannot make a socket for the reader of filters");
	RS_AUTO_CLOSE int theirs = ends[1];

	memcpy(CMSG_DATA(&passed.heading),
	       (int[]){ [TASKS] = plan->target->tasks, [ANSWER] = theirs }, 2 * sizeof(int));
	if (sendmsg(reader->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
		return ends[0];
	rs_error_set(err, RS_EUNSUPPORTED, 0, FAILED "cannot be reached (%s); %s", strerror(errno),
		     reader->path ? ENABLE : "start rootscand again");
	close(ends[0]);
	return err->code;
}

static bool receive(int from, void *into, size_t size)
{
	for (size_t done = 0; done < size;) {
		struct pollfd ready = { .fd = from, .events = POLLIN };
		ssize_t got = poll(&ready, 1, ANSWER_PATIENCE_MS) > 0
				      ? read(from, (char *)into + done, size - done)
				      : 0;

		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

int rs_filter_reader_ask(const struct rs_capture_plan *plan, pid_t tid,
			 struct rs_filter_report *report, struct rs_filters *filters,
			 struct rs_capture_cost *cost, struct rs_error *err)
{
	RS_AUTO_CLOSE int from = send_request(plan, tid, err);

	if (from < 0)
		return from;
	if (!receive(from, report, sizeof *report) || report->length > RS_FILTERS_MOST ||
	    !rs_array_reserve(filters, report->length) ||
	    !receive(from, filters->at, report->length * sizeof *filters->at))
		return rs_fork_object(err, FAILED "gave no answer; try again");
	filters->count = report->length;
	cost->restart_is_forbidden |= report->restart_is_forbidden != 0;
	cost->stops += report->stops;
	cost->pause_us += report->pause_us;
	cost->restarted_waits += report->restarted_waits;
	cost->interrupted_waits += report->interrupted_waits;
	if (report->err.code == RS_OK)
		return RS_OK;
	if (report->err.code == RS_EAGAIN)
		return rs_fail(err, RS_EAGAIN, "the process's threads kept ending, or cannot stop");
	/* The stop of all threads gives a better account of a refusal. */
	return report->err.code == RS_EUNSUPPORTED
		       ? rs_fork_object(err, "%.700s", report->err.message)
		       : rs_fork_object(err, FAILED "could not stop the process; try again");
}

void rs_filter_reader_foresee_restart(const struct rs_capture_plan *plan,
				      struct rs_capture_cost *cost)
{
	pid_t tid = plan->selected.count > 0 ? plan->selected.at[0] : plan->target->pid;
	RS_AUTO_FREE struct rs_filters filters = { 0 };
	struct rs_filter_report report;
	struct rs_proc_text status;
	struct rs_error ignored;

	if (rs_filter_reader_check(&plan->filter_reader, &ignored) < 0)
		return;
	rs_proc_read(&status, plan->target->tasks, "%d/status", tid);
	if (rs_proc_number(&status, "Seccomp", 10, 0) == SECCOMP_MODE_FILTER)
		rs_filter_reader_ask(plan, tid, &report, &filters, cost, &ignored);
}
