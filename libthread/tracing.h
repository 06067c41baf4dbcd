/* The kernel's calls for tracing, in the forms that stopping and watching share. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "arch/arch.h"
#include "base/clock.h"

/* Requests that are newer than the headers that we build with. */
#define RS_PTRACE_GET_RSEQ ((enum __ptrace_request)0x420f)     /* Linux 5.13 */
#define RS_PTRACE_GET_DISPATCH ((enum __ptrace_request)0x4211) /* Linux 6.4 */

static inline long rs_trace(enum __ptrace_request request, pid_t tid, uintptr_t address,
			    uintptr_t data)
{
	return ptrace(request, tid, address, data);
}

/* False if the thread is not stopped. */
static inline bool rs_trace_registers(pid_t tid, struct rs_context *registers)
{
	struct iovec into = { &registers->general, sizeof registers->general };

	*registers = (struct rs_context){ .groups = RS_GROUPS_GENERAL };
	return rs_trace(PTRACE_GETREGSET, tid, NT_PRSTATUS, (uintptr_t)&into) == 0;
}

/* Adds the vector state, which stays in `area`. ENODEV: the CPU has only the older form of it. */
static inline bool rs_trace_vectors(pid_t tid, struct iovec area, struct rs_context *registers)
{
	if (rs_trace(PTRACE_GETREGSET, tid, RS_NT_VECTORS, (uintptr_t)&area) < 0 &&
	    (errno != ENODEV || rs_trace(PTRACE_GETREGSET, tid, NT_PRFPREG, (uintptr_t)&area) < 0))
		return false;
	registers->vectors = area.iov_base;
	registers->vectors_size = (uint32_t)area.iov_len;
	registers->groups |= RS_GROUPS_VECTOR;
	return true;
}

/* Looks at a tracee's state without collecting it (.assume.death-releases). __WCLONE keeps this
 * from matching a mere child of ours. Leaves `si_pid` zero if there is no news. */
static inline int rs_trace_peek(idtype_t which, pid_t tid, siginfo_t *info)
{
	info->si_pid = info->si_code = 0;
	return waitid(which, (id_t)tid, info,
		      WEXITED | WSTOPPED | WNOHANG | WNOWAIT | (int)__WCLONE);
}

static inline bool rs_trace_reap_if_dead(const siginfo_t *info)
{
	siginfo_t reaped;

	return (info->si_code == CLD_EXITED || info->si_code == CLD_KILLED ||
		info->si_code == CLD_DUMPED) &&
	       waitid(P_PID, (id_t)info->si_pid, &reaped, WEXITED | WNOHANG | (int)__WCLONE) == 0;
}

/* False if no tracee has changed its state in that time. SIGCHLD must be blocked. */
static inline bool rs_trace_await_news(uint64_t limit_us)
{
	struct timespec limit = rs_timespec(limit_us);
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	return sigtimedwait(&child, NULL, &limit) == SIGCHLD;
}
