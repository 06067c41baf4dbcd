#include "cli/commands/doctor/checks.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/util.h"

/* The kernel gives its first namespaces fixed inode numbers. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_USER_NAMESPACE 0xeffffffdU

struct check check_says(enum check_result result, const char *format, ...)
{
	struct check check = { .result = result };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(check.message, sizeof check.message, format, arguments);
	va_end(arguments);
	return check;
}

/* The rest of the first line that begins with `key`, for the caller to free; or NULL. */
static char *read_field(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	RS_AUTO_FREE char *line = NULL;
	char *value = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	while (!value && getline(&line, &size, file) > 0)
		if (strncmp(line, key, strlen(key)) == 0)
			value = strdup(line + strlen(key));
	fclose(file);
	return value;
}

static bool is_nested(const char *namespace_path, ino_t first)
{
	struct stat status;

	return stat(namespace_path, &status) == 0 && status.st_ino != first;
}

static bool may_trace_any(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE);
}

struct check check_kernel(void)
{
	struct utsname system = { 0 };

	uname(&system);
	if (strverscmp(system.release, "5.10") >= 0)
		return check_says(CHECK_OK, "Linux %s", system.release);
	return check_says(
		CHECK_WARNING,
		"Linux %s is older than 5.10, and may lack system calls that a scan needs; "
		"upgrade it",
		system.release);
}

struct check check_proc(bool private_daemon)
{
	RS_AUTO_FREE char *pid = read_field("/proc/self/status", "Pid:");
	RS_AUTO_FREE char *ids = read_field("/proc/self/status", "NSpid:\t");

	if (pid && !(ids && strchr(ids, '\t')))
		return check_says(CHECK_OK, "/proc shows this PID namespace");
	return check_says(private_daemon ? CHECK_FAILED : CHECK_WARNING,
			  "/proc is missing, or shows another PID namespace; mount this one's with "
			  "`mount -t proc proc /proc`");
}

struct check check_capabilities(bool private_daemon)
{
	if (!may_trace_any())
		return check_says(CHECK_WARNING,
				  "without CAP_SYS_PTRACE, %s; for others, use sudo, or give the "
				  "container that capability",
				  private_daemon || geteuid() != 0
					  ? "only your own processes can be scanned"
					  : "the daemon may allow only your own processes");
	if (is_nested("/proc/self/ns/user", FIRST_USER_NAMESPACE))
		return check_says(CHECK_WARNING,
				  "CAP_SYS_PTRACE holds only in this user namespace; for processes "
				  "outside it, run rootscan on the host");
	return check_says(CHECK_OK, "you have CAP_SYS_PTRACE");
}

struct check check_yama(bool private_daemon)
{
	RS_AUTO_FREE char *text = read_field("/proc/sys/kernel/yama/ptrace_scope", "");
	long scope = text ? strtol(text, NULL, 10) : 0;

	if (scope >= 3)
		return check_says(
			CHECK_FAILED,
			"kernel.yama.ptrace_scope is %ld, which forbids all tracing; lower "
			"it in /etc/sysctl.d, and reboot",
			scope);
	if (scope == 0 || may_trace_any())
		return check_says(CHECK_OK, "Yama does not restrict you");
	if (!private_daemon)
		return check_says(
			CHECK_WARNING,
			"kernel.yama.ptrace_scope is %ld, which the daemon honours; use sudo, "
			"or join the group that rootscand.conf exempts",
			scope);
	if (scope == 1)
		return check_says(CHECK_WARNING,
				  "kernel.yama.ptrace_scope is 1, which leaves only --at-exit and "
				  "programs that call prctl(PR_SET_PTRACER); for others, use sudo");
	return check_says(CHECK_FAILED, "kernel.yama.ptrace_scope is 2, which reserves tracing for "
					"CAP_SYS_PTRACE; use sudo");
}

/* A call that names no process, and what the kernel answers if no filter comes first. */
static const struct probe {
	const char *name;
	long number;
	long first_argument;
	int error;
} probes[] = {
	{ "ptrace", SYS_ptrace, PTRACE_SEIZE, ESRCH },
	{ "process_vm_readv", SYS_process_vm_readv, 0, 0 },
	{ "pidfd_open", SYS_pidfd_open, 0, EINVAL },
};

/* In a child, since a filter may kill the caller. -1 if there can be no child. */
static int is_allowed(const struct probe *probe)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		long result = syscall(probe->number, probe->first_argument, 0L, 0L, 0L, 0L, 0L);

		_exit((result < 0 ? errno : 0) != probe->error);
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return -1;
	return status == 0;
}

struct check check_seccomp(bool private_daemon)
{
	if (!private_daemon)
		return check_says(CHECK_OK, "a filter on this process would not bind the daemon");
	for (size_t i = 0; i < RS_COUNT(probes); i++) {
		int allowed = is_allowed(&probes[i]);

		if (allowed < 0)
			return check_says(
				CHECK_WARNING,
				"cannot try %s in a child: %s; check the limit on processes",
				probes[i].name, strerror(errno));
		if (!allowed)
			return check_says(
				CHECK_FAILED,
				"%s is forbidden or missing; allow it in the seccomp profile "
				"of the container or service, or scan from the host",
				probes[i].name);
	}
	return check_says(CHECK_OK, "the system calls for tracing are allowed");
}

struct check check_pid_namespace(void)
{
	if (!is_nested("/proc/self/ns/pid", FIRST_PID_NAMESPACE))
		return check_says(CHECK_OK, "no sign of a container's");
	return check_says(CHECK_WARNING,
			  "only this PID namespace can be scanned, by the ids that it gives; for "
			  "other processes, run rootscan on the host");
}
