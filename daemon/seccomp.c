#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/nsfs.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include "arch/arch.h"
#include "base/util.h"
#include "daemon/sandbox.h"
#include "libthread/fork_room.h"
#include "libthread/pages.h"
#include "libthread/tracing.h"

/* A rule serves its role and those that fork it, whose filters lie beneath its own. */
struct rule {
	enum rs_role role;
	int call;
	unsigned condition_count;
	struct scmp_arg_cmp conditions[2];
};

#define NEW_NAMESPACES                                                                             \
	(CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | \
	 CLONE_NEWCGROUP)

// clang-format off
#define IS(index, value) { index, SCMP_CMP_EQ, value, 0 }
#define HAS(index, bits) { index, SCMP_CMP_MASKED_EQ, bits, bits }
#define LACKS(index, bits) { index, SCMP_CMP_MASKED_EQ, bits, 0 }
#define ALLOW(role, name) { role, SCMP_SYS(name), 0, { { 0 } } }
#define ALLOW_IF(role, name, condition) { role, SCMP_SYS(name), 1, { condition } }
#define ALLOW_IF_BOTH(role, name, first, second) { role, SCMP_SYS(name), 2, { first, second } }
// clang-format on

static const struct rule rules[] = {
	/* The analyser computes, and uses the descriptors that it was given. */
	ALLOW(RS_ANALYSER, read),
	ALLOW(RS_ANALYSER, pread64),
	ALLOW(RS_ANALYSER, write),
	ALLOW(RS_ANALYSER, lseek),
	ALLOW(RS_ANALYSER, close),
	ALLOW(RS_ANALYSER, dup),
	ALLOW(RS_ANALYSER, fstat),
	ALLOW_IF(RS_ANALYSER, newfstatat, HAS(3, AT_EMPTY_PATH)),
	ALLOW_IF(RS_ANALYSER, fcntl, IS(1, F_GETFD)),
	ALLOW_IF(RS_ANALYSER, fcntl, IS(1, F_GETFL)),
	ALLOW_IF(RS_ANALYSER, fcntl, IS(1, F_DUPFD_CLOEXEC)),
	ALLOW(RS_ANALYSER, sendmsg),
	ALLOW(RS_ANALYSER, sendto),
	ALLOW(RS_ANALYSER, recvmsg),
	ALLOW(RS_ANALYSER, recvfrom),
	ALLOW(RS_ANALYSER, poll),
	ALLOW(RS_ANALYSER, ppoll),
	ALLOW(RS_ANALYSER, brk),
	ALLOW_IF(RS_ANALYSER, mmap, LACKS(2, PROT_EXEC)),
	ALLOW_IF(RS_ANALYSER, mprotect, LACKS(2, PROT_EXEC)),
	ALLOW(RS_ANALYSER, mremap),
	ALLOW(RS_ANALYSER, munmap),
	ALLOW(RS_ANALYSER, madvise),
	ALLOW_IF(RS_ANALYSER, clone, HAS(0, CLONE_THREAD)),
	ALLOW(RS_ANALYSER, futex),
	ALLOW(RS_ANALYSER, set_robust_list),
	ALLOW(RS_ANALYSER, rseq),
	ALLOW(RS_ANALYSER, sched_yield),
	ALLOW(RS_ANALYSER, sched_getaffinity),
	ALLOW(RS_ANALYSER, rt_sigaction),
	ALLOW(RS_ANALYSER, rt_sigprocmask),
	ALLOW(RS_ANALYSER, rt_sigreturn),
	ALLOW(RS_ANALYSER, sigaltstack),
	ALLOW(RS_ANALYSER, restart_syscall),
	ALLOW(RS_ANALYSER, clock_gettime),
	ALLOW(RS_ANALYSER, timer_create),
	ALLOW(RS_ANALYSER, timer_settime),
	ALLOW(RS_ANALYSER, timer_delete),
	ALLOW(RS_ANALYSER, getpid),
	ALLOW(RS_ANALYSER, gettid),
	ALLOW(RS_ANALYSER, getrandom),
	ALLOW(RS_ANALYSER, sysinfo),
	ALLOW(RS_ANALYSER, exit),
	ALLOW(RS_ANALYSER, exit_group),

	/* The tracer reads. The one thing that it can change in a target is rax, to hide an EINTR.
	 */
	ALLOW_IF_BOTH(RS_TRACER, ptrace, IS(0, PTRACE_SEIZE),
		      LACKS(3, PTRACE_O_EXITKILL | PTRACE_O_SUSPEND_SECCOMP)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_INTERRUPT)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_DETACH)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_GETREGSET)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_PEEKUSER)),
	ALLOW_IF_BOTH(RS_TRACER, ptrace, IS(0, PTRACE_POKEUSER), IS(2, RS_CALL_RESULT_AT)),
	ALLOW(RS_TRACER, process_vm_readv),
	ALLOW(RS_TRACER, pidfd_open),
	ALLOW_IF(RS_TRACER, ioctl, IS(1, RS_PAGEMAP_SCAN)),
	ALLOW_IF(RS_TRACER, openat, LACKS(2, O_ACCMODE | O_CREAT | O_TRUNC)),
	ALLOW(RS_TRACER, newfstatat),
	ALLOW(RS_TRACER, fstatfs),
	ALLOW(RS_TRACER, readlinkat),
	ALLOW(RS_TRACER, faccessat),
	ALLOW(RS_TRACER, faccessat2),
	ALLOW(RS_TRACER, getdents64),
	ALLOW(RS_TRACER, flock),
	/* It judges the client, and opens files in its name. */
	ALLOW_IF(RS_TRACER, ioctl, IS(1, NS_GET_PARENT)),
	ALLOW_IF(RS_TRACER, ioctl, IS(1, NS_GET_OWNER_UID)),
	ALLOW(RS_TRACER, setfsuid),
	ALLOW(RS_TRACER, setfsgid),
	ALLOW(RS_TRACER, getegid),
	ALLOW(RS_TRACER, waitid),
	ALLOW(RS_TRACER, wait4),
	ALLOW(RS_TRACER, rt_sigtimedwait),
	ALLOW(RS_TRACER, getpriority),
	ALLOW(RS_TRACER, setpriority),
	ALLOW(RS_TRACER, sched_setaffinity),
	ALLOW_IF(RS_TRACER, tgkill, IS(2, 0)),
	/* It also starts, confines and ends the analyser. */
	ALLOW_IF(RS_TRACER, socketpair, IS(0, AF_UNIX)),
	ALLOW_IF(RS_TRACER, clone, LACKS(0, NEW_NAMESPACES)),
	ALLOW_IF(RS_TRACER, kill, IS(1, SIGKILL)),
	ALLOW(RS_TRACER, close_range),
	ALLOW(RS_TRACER, getuid),
	ALLOW(RS_TRACER, geteuid),
	ALLOW(RS_TRACER, getgid),
	ALLOW(RS_TRACER, getppid),
	ALLOW(RS_TRACER, setgroups),
	ALLOW(RS_TRACER, setresuid),
	ALLOW(RS_TRACER, setresgid),
	ALLOW(RS_TRACER, capget),
	ALLOW(RS_TRACER, capset),
	ALLOW_IF(RS_TRACER, prctl, IS(0, PR_SET_DUMPABLE)),
	ALLOW_IF(RS_TRACER, prctl, IS(0, PR_SET_PDEATHSIG)),
	ALLOW_IF(RS_TRACER, prctl, IS(0, PR_SET_NO_NEW_PRIVS)),
	ALLOW_IF(RS_TRACER, prctl, IS(0, PR_CAPBSET_READ)),
	ALLOW(RS_TRACER, seccomp),

	ALLOW(RS_SUPERVISOR, accept4),
	ALLOW(RS_SUPERVISOR, getsockopt),
	ALLOW(RS_SUPERVISOR, unlink),
	ALLOW(RS_SUPERVISOR, setitimer),
	/* sd_notify makes a socket for each message. */
	ALLOW_IF(RS_SUPERVISOR, socket, IS(0, AF_UNIX)),
};

/* For eager unwinding, and watching a process until it exits. PTRACE_CONT can send any signal. */
static const struct rule private_rules[] = {
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_PEEKDATA)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_CONT)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_LISTEN)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_SYSCALL)),
	ALLOW_IF(RS_TRACER, tgkill, IS(2, SIGCHLD)),
	ALLOW(RS_TRACER, getxattr),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_GETEVENTMSG)),
};

/* For fork snapshots. With these, a tracer can make a target execute anything. */
static const struct rule fork_rules[] = {
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_GETSIGMASK)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, RS_PTRACE_GET_RSEQ)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, RS_PTRACE_GET_DISPATCH)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_GETEVENTMSG)),
	ALLOW_IF_BOTH(RS_TRACER, ptrace, IS(0, PTRACE_SETOPTIONS),
		      LACKS(3, PTRACE_O_SUSPEND_SECCOMP)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_POKEDATA)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_SETREGS)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_SETSIGMASK)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_SYSCALL)),
	ALLOW_IF(RS_TRACER, openat, IS(2, RS_OOM_BIAS_FLAGS)),
	ALLOW_IF(RS_TRACER, ptrace, IS(0, PTRACE_CONT)),
};

/* For sampling allocations. With these, a tracer can put a probe anywhere in a target's code. */
static const struct rule blame_rules[] = {
	ALLOW(RS_TRACER, perf_event_open),
	ALLOW_IF(RS_TRACER, ioctl, IS(1, PERF_EVENT_IOC_SET_BPF)),
	ALLOW_IF(RS_TRACER, bpf, IS(0, BPF_MAP_CREATE)),
	ALLOW_IF(RS_TRACER, bpf, IS(0, BPF_MAP_UPDATE_ELEM)),
	ALLOW_IF(RS_TRACER, bpf, IS(0, BPF_PROG_LOAD)),
};

static int allow(scmp_filter_ctx filter, enum rs_role role, const struct rule *list, size_t count)
{
	int status = 0;

	for (const struct rule *rule = list; status == 0 && rule < list + count; rule++)
		if (rule->role >= role)
			status = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rule->call,
							rule->condition_count, rule->conditions);
	return status;
}

int rs_sandbox_filter_calls(enum rs_role role, unsigned allowances, struct rs_error *err)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	if (!filter)
		return rs_fail_memory(err);
	/* A filter cannot see the flags of clone3; this answer makes glibc use clone. */
	int status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);

	/* The kernel remembers no verdict that depends on arguments, and a stop makes many of
	 * these. */
	if (status == 0 && role != RS_ANALYSER)
		status = seccomp_syscall_priority(filter, SCMP_SYS(ptrace), UINT8_MAX);
	if (status == 0)
		status = allow(filter, role, rules, RS_COUNT(rules));
	if (status == 0 && (allowances & RS_ALLOW_PRIVATE))
		status = allow(filter, role, private_rules, RS_COUNT(private_rules));
	if (status == 0 && (allowances & RS_ALLOW_FORK))
		status = allow(filter, role, fork_rules, RS_COUNT(fork_rules));
	if (status == 0 && (allowances & RS_ALLOW_BLAME))
		status = allow(filter, role, blame_rules, RS_COUNT(blame_rules));
	if (status == 0)
		status = seccomp_load(filter);
	seccomp_release(filter);
	return status < 0 ? rs_fail_os(err, -status, "cannot load the daemon's seccomp filter")
			  : RS_OK;
}
