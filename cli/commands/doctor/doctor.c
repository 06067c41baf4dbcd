/* rootscan doctor */
#include <inttypes.h>
#include <sys/socket.h>

#include "base/util.h"
#include "cli/arguments/command.h"
#include "cli/arguments/values.h"
#include "cli/commands/doctor/checks.h"
#include "cli/output/jsonl.h"
#include "cli/output/text.h"
#include "cli/session/session.h"

enum {
	RESULT_WIDTH = 9,
	NAME_WIDTH = 15
};

struct report {
	uint64_t counts[CHECK_FAILED + 1];
	struct check first_failure;
};

/* `name` is stable, for programs. */
static void show(struct report *report, const char *name, struct check check)
{
	static const char *const results[] = { "ok", "warning", "failed" };

	if (report->counts[check.result]++ == 0 && check.result == CHECK_FAILED)
		report->first_failure = check;
	if (settings.json) {
		jsonl_begin("check");
		jsonl_string("name", name);
		jsonl_string("result", results[check.result]);
		jsonl_string("message", check.message);
		jsonl_end();
		return;
	}
	text_pad(text_styled(check.result == CHECK_OK ? STYLE_PLAIN : STYLE_WARNING,
			     results[check.result]),
		 RESULT_WIDTH);
	text_pad(text_styled(STYLE_HEADING, name), NAME_WIDTH);
	text_line("%s", check.message);
}

static enum exit_status conclude(const struct report *report)
{
	if (settings.json) {
		jsonl_begin("summary");
		jsonl_bool("complete", true);
		jsonl_number("warnings", report->counts[CHECK_WARNING]);
		jsonl_number("failures", report->counts[CHECK_FAILED]);
		jsonl_end();
	} else {
		printf("\n%s, %s\n", as_count(report->counts[CHECK_FAILED], "failure").text,
		       as_count(report->counts[CHECK_WARNING], "warning").text);
	}
	if (report->counts[CHECK_FAILED] == 0)
		return EXIT_DONE;
	return fail(EXIT_FAILED, "%s", report->first_failure.message);
}

/* The socket of a private daemon is one of a pair that this process made. */
static bool is_private(const struct rootscan_client *client)
{
	struct ucred maker = { 0 };
	socklen_t size = sizeof maker;

	getsockopt(rootscan_fd(client), SOL_SOCKET, SO_PEERCRED, &maker, &size);
	return maker.pid == getpid();
}

static struct check check_daemon(bool private_daemon)
{
	if (private_daemon)
		return check_says(CHECK_OK, "a private one, with your own rights");
	return check_says(CHECK_OK, "the one at %s",
			  settings.socket_path ? settings.socket_path : ROOTSCAN_SYSTEM_SOCKET);
}

static struct check check_capture(struct rootscan_client *client, pid_t pid, uint64_t flags)
{
	const struct rootscan_capture_opts opts = { .size = sizeof opts,
						    .flags = flags | ROOTSCAN_CAPTURE_CHECK_ONLY,
						    .max_memory = settings.max_memory };
	const struct rootscan_record *record;
	int rc = rootscan_capture(client, pid, &opts);

	while (rc >= 0 && (rc = session_next(client, &record)) > 0) {
		if (record->type != ROOTSCAN_RECORD_SUMMARY)
			continue;
		const struct rootscan_summary *summary = record->summary;

		return check_says(CHECK_OK,
				  "process %d (%s) can be captured: %" PRIu64
				  " thread%s, about %" PRIu64 " KiB",
				  summary->pid, summary->name, summary->threads,
				  summary->threads == 1 ? "" : "s", summary->copied_bytes / RS_KIB);
	}
	return check_says(CHECK_FAILED, "%s", rootscan_error(client));
}

/* Never a warning: where there can be no fork, a scan copies. */
static struct check check_fork(struct rootscan_client *client, pid_t pid)
{
	const struct rootscan_capture_opts opts = {
		.size = sizeof opts,
		.flags = ROOTSCAN_CAPTURE_ALL_MEMORY | ROOTSCAN_CAPTURE_CHECK_ONLY,
		.snapshot = ROOTSCAN_SNAPSHOT_FORK,
		.max_memory = settings.max_memory,
	};
	struct check check = check_says(CHECK_OK, "--snapshot fork would be tried");
	const struct rootscan_record *record;
	int rc = rootscan_capture(client, pid, &opts);

	while (rc >= 0 && (rc = session_next(client, &record)) > 0)
		if (record->type == ROOTSCAN_RECORD_NOTE)
			check = check_says(CHECK_OK, "--snapshot fork would copy: %s",
					   record->note->message);
	return rc < 0 ? check_says(CHECK_OK, "--snapshot fork would fail: %s",
				   rootscan_error(client))
		      : check;
}

/* Without a process to ask about, our own shows what the daemon and the kernel allow. */
static struct check check_blame(struct rootscan_client *client, pid_t pid)
{
	const struct rootscan_capture_opts opts = {
		.size = sizeof opts,
		.flags = ROOTSCAN_CAPTURE_ALL_MEMORY | ROOTSCAN_CAPTURE_CHECK_ONLY,
		.snapshot = ROOTSCAN_SNAPSHOT_FORK, /* or the connection gives up that right */
		.max_memory = settings.max_memory,
		.sample_us = 1,
	};
	const struct rootscan_record *record;
	int rc = rootscan_capture(client, pid ? pid : getpid(), &opts);

	while (rc >= 0 && (rc = session_next(client, &record)) > 0)
		;
	return rc < 0 ? check_says(CHECK_WARNING, "%s", rootscan_error(client))
		      : check_says(CHECK_OK, "allocations can be sampled");
}

static enum exit_status run(void)
{
	const struct rootscan_connect_opts opts = {
		.size = sizeof opts,
		/* A blocking capture would skip its summary. */
		.flags = ROOTSCAN_CONNECT_NONBLOCKING |
			 (settings.private_daemon ? ROOTSCAN_CONNECT_PRIVATE : 0),
		.socket_path = settings.socket_path,
	};
	struct report report = { 0 };
	RS_CLEANUP(session_close) struct rootscan_client *client = NULL;
	pid_t pid = 0;

	if (settings.operands.count > 0 && !parse_id(settings.operands.at[0], &pid))
		return fail(EXIT_USAGE,
			    "'%s' is not a process id; give one, as `ps` shows it, or none",
			    settings.operands.at[0]);
	int rc = rootscan_connect(&opts, &client);

	if (rc == ROOTSCAN_EINVAL)
		return session_outcome(client, rc);
	bool private_daemon = rc < 0 ? !settings.socket_path : is_private(client);

	show(&report, "kernel", check_kernel());
	show(&report, "proc", check_proc(private_daemon));
	show(&report, "seccomp", check_seccomp(private_daemon));
	show(&report, "yama", check_yama(private_daemon));
	show(&report, "capabilities", check_capabilities(private_daemon));
	show(&report, "pid-namespace", check_pid_namespace());
	show(&report, "debug-files", check_debug_files(pid != 0));
	show(&report, "daemon",
	     rc < 0 ? check_says(CHECK_FAILED, "%s", rootscan_error(client))
		    : check_daemon(private_daemon));
	if (rc == 0 && pid == 0)
		show(&report, "blame", check_blame(client, 0));
	if (rc == 0 && pid != 0) {
		/* First, since any other capture gives up the rights to sample and to fork. */
		struct check sampling = check_blame(client, pid);
		struct check forking = check_fork(client, pid);
		struct check stacks = check_capture(client, pid, 0);

		show(&report, "stacks", stacks);
		if (stacks.result == CHECK_OK) {
			show(&report, "memory",
			     check_capture(client, pid, ROOTSCAN_CAPTURE_ALL_MEMORY));
			show(&report, "fork", forking);
			show(&report, "blame", sampling);
		}
	}
	return conclude(&report);
}

const struct command doctor_command = {
	.name = "doctor",
	.operands = "[PID]",
	.summary = "what would stop a scan, and how to fix it",
	.description =
		"Checks the kernel, /proc, your rights, the places of debug files and the daemon,\n"
		"and what `blame` would lack.\n"
		"With a PID, it also asks whether that process's stacks and all of its memory\n"
		"could be captured. Nothing is stopped. The exit status is 3 if a check fails;\n"
		"warnings leave it 0.\n",
	.option_groups = { &daemon_options },
	.examples = { { "4242", "Why can I not scan process 4242?" },
		      { "--socket /mnt/rootscan/socket", "Does this daemon answer?" } },
	.run = run,
};
