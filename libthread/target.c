#include "libthread/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "libthread/namespaces.h"

enum {
	PF_KTHREAD = 0x00200000,
	FIELDS_FROM_NAME_TO_FLAGS = 7
};

#define AS_ROOT "run rootscan as root (in a container, with the capability SYS_PTRACE)"

int rs_target_unknown(pid_t named, struct rs_error *err)
{
	return rs_fail(err, RS_ENOPROCESS,
		       "no such process: %d; find the PID with `pgrep NAME` or `ps -e`", named);
}

static bool is_kernel_thread(const struct rs_target *target)
{
	struct rs_proc_text stat;
	struct rs_cursor field;
	uint64_t flags;

	rs_proc_read(&stat, target->dir, "stat");
	const char *name_end = strrchr(stat.bytes, ')');

	if (!name_end)
		return false;
	struct rs_cursor in = rs_cursor_over(name_end, strlen(name_end));

	for (int i = 0; i < FIELDS_FROM_NAME_TO_FLAGS; i++)
		rs_cursor_until(&in, ' ', &field);
	return rs_cursor_number(&in, 10, &flags) && (flags & PF_KTHREAD);
}

int rs_target_open(struct rs_target *target, pid_t id, pid_t named, unsigned pid_depth,
		   struct rs_error *err)
{
	struct rs_proc_text status;

	*target = RS_NO_TARGET;
	if (rs_proc_read(&status, AT_FDCWD, "/proc/self/status") == -ENOENT ||
	    rs_pid_depth(&status) != 0)
		return rs_fail(err, RS_EUNSUPPORTED,
			       "/proc is missing, or shows another PID namespace than rootscand's; "
			       "mount its own, as `unshare --mount-proc` does");
	rs_proc_read(&status, AT_FDCWD, "/proc/%d/status", id);
	target->pid = (pid_t)rs_proc_number(&status, "Tgid", 10, 0);
	if (target->pid <= 0)
		return rs_target_unknown(named, err);
	target->pidfd = (int)syscall(SYS_pidfd_open, target->pid, 0);
	if (target->pidfd < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT)
		return rs_fail_os(err, errno, "cannot pin process %d (rootscan needs Linux 5.10)",
				  id);
	target->dir = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/%d", target->pid);
	target->tasks = rs_proc_open(target->dir, O_DIRECTORY, "task");
	if (target->pidfd < 0 || target->tasks < 0)
		return rs_target_unknown(named, err);
	target->pid_depth = pid_depth;
	target->known_as = rs_pid_at_depth(target->tasks, target->pid, pid_depth);
	rs_proc_thread_name(target->tasks, target->pid, target->name, sizeof target->name);
	/* If it still lives, the folder that we opened after pinning it is its own. */
	if (poll(&(struct pollfd){ .fd = target->pidfd, .events = POLLIN }, 1, 0) != 0)
		return rs_target_ended(target, err);
	if (is_kernel_thread(target))
		return rs_fail(err, RS_EUNSUPPORTED,
			       "process %d (%s) is a kernel thread, which has no user memory; "
			       "give the PID of a program",
			       target->known_as, target->name);
	return RS_OK;
}

void rs_target_close(struct rs_target *target)
{
	rs_close(&target->pidfd);
	rs_close(&target->dir);
	rs_close(&target->tasks);
}

int rs_target_lacks_thread(const struct rs_target *target, pid_t named, struct rs_error *err)
{
	return rs_fail(err, RS_ENOPROCESS,
		       "process %d (%s) has no live thread %d; list its threads with `rootscan "
		       "threads %d`",
		       target->known_as, target->name, named, target->known_as);
}

int rs_target_ended(const struct rs_target *target, struct rs_error *err)
{
	return rs_fail(err, RS_ENOPROCESS,
		       "process %d (%s) has ended; give the PID of one that still runs",
		       target->known_as, target->name);
}

int rs_target_not_64_bit(const struct rs_target *target, struct rs_error *err)
{
	return rs_fail(err, RS_EUNSUPPORTED,
		       "process %d (%s) is a 32-bit process, and rootscan reads only " RS_ARCH_NAME
		       " ones; "
		       "use a 64-bit build of it",
		       target->known_as, target->name);
}

static int traced_by(const struct rs_target *target, pid_t tracer, struct rs_error *err)
{
	struct rs_proc_text status;
	char name[RS_NAME_SIZE];
	RS_AUTO_CLOSE int proc = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc");

	rs_proc_read(&status, proc, "%d/status", tracer);
	tracer = (pid_t)rs_proc_number(&status, "Tgid", 10, (uint64_t)tracer);
	rs_proc_thread_name(proc, tracer, name, sizeof name);
	return rs_fail(
		err, RS_EBUSY,
		"process %d (%s) is already traced by process %d (%s), and can have only one "
		"tracer; detach that one, or try again when it has finished",
		target->known_as, target->name, tracer, name);
}

static const char *cause_of_refusal(const struct rs_target *target,
				    const struct rs_proc_text *status)
{
	struct rs_proc_text own;
	struct stat memory;
	int scope = rs_proc_yama_scope();

	rs_proc_read(&own, AT_FDCWD, "/proc/self/status");
	uint64_t capabilities = rs_proc_number(&own, "CapEff", 16, 0);

	if (scope >= 3)
		return "Yama forbids all tracing (kernel.yama.ptrace_scope is 3); boot with a "
		       "lower "
		       "setting";
	if (capabilities >> CAP_SYS_PTRACE & 1)
		return "a security module or a user namespace forbids it, in spite of "
		       "CAP_SYS_PTRACE; see the kernel's log, or run rootscan on the host";
	if (!rs_proc_ids_are(status, "Uid", getuid()) || !rs_proc_ids_are(status, "Gid", getgid()))
		return "it belongs to another user or group, and rootscan lacks "
		       "CAP_SYS_PTRACE; " AS_ROOT;
	if (rs_proc_number(status, "CapPrm", 16, 0) & ~capabilities)
		return "it has capabilities that you lack, and rootscan lacks "
		       "CAP_SYS_PTRACE; " AS_ROOT;
	/* The files of a process that is not dumpable belong to root. */
	if (fstatat(target->dir, "mem", &memory, 0) == 0 && memory.st_uid != getuid())
		return "it is not dumpable, and rootscan lacks CAP_SYS_PTRACE; " AS_ROOT;
	if (scope > 0)
		return "Yama restricts tracing (kernel.yama.ptrace_scope), and rootscan lacks "
		       "CAP_SYS_PTRACE; run it with sudo, or have the program call "
		       "prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY) under scope 1";
	return "the kernel refuses, and rootscan lacks CAP_SYS_PTRACE; " AS_ROOT;
}

int rs_target_refused(const struct rs_target *target, pid_t tid, struct rs_error *err)
{
	struct rs_proc_text status;

	rs_proc_read(&status, target->tasks, "%d/status", tid);
	pid_t tracer = (pid_t)rs_proc_number(&status, "TracerPid", 10, 0);

	if (tracer != 0)
		return traced_by(target, tracer, err);
	return rs_fail(err, RS_EDENIED, "not permitted to trace process %d (%s): %s",
		       target->known_as, target->name, cause_of_refusal(target, &status));
}
