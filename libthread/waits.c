#include "libthread/waits.h"

#include <errno.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>

#include "libthread/tracing.h"

#ifndef IORING_ENTER_EXT_ARG
#define IORING_ENTER_EXT_ARG (1U << 3)
#endif

static enum rs_wait timed_if(bool timed)
{
	return timed ? RS_WAIT_TIMED : RS_WAIT_UNTIMED;
}

/* One that has submitted, or has some of its completions, reports success when its wait is cut
 * short. A restart would find nothing left to submit, and return 0 without waiting. */
static bool is_cut_short_ring_wait(const struct rs_context *registers)
{
	return rs_call_number(registers) == SYS_io_uring_enter &&
	       rs_call_result(registers) == (uint32_t)rs_call_argument(registers, 1) &&
	       (uint32_t)rs_call_argument(registers, 2) > 0 &&
	       (rs_call_argument(registers, 3) & IORING_ENTER_GETEVENTS);
}

/* .assume.no-effect: each call below gives EINTR only if it has done nothing. Were that false, a
 * restart would do something twice. Hence a list, on which close and connect must never be. */
enum rs_wait rs_wait_interrupted(const struct rs_context *registers)
{
	if (is_cut_short_ring_wait(registers))
		return RS_WAIT_OTHER;
	if (rs_call_number(registers) < 0 || rs_call_result(registers) != -EINTR)
		return RS_WAIT_NONE;
	switch (rs_call_number(registers)) {
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return timed_if((int)rs_call_argument(registers, 3) >= 0);
	case SYS_epoll_pwait2:
	case SYS_semtimedop:
		return timed_if(rs_call_argument(registers, 3) != 0);
	case SYS_semop:
		return RS_WAIT_UNTIMED;
	case SYS_rt_sigtimedwait:
		return timed_if(rs_call_argument(registers, 2) != 0);
	case SYS_io_getevents:
		return timed_if(rs_call_argument(registers, 4) != 0);
	case SYS_io_uring_enter:
		return timed_if(rs_call_argument(registers, 3) & IORING_ENTER_EXT_ARG);
	/* These give EINTR on a socket that has SO_RCVTIMEO or SO_SNDTIMEO. */
	case SYS_accept:
	case SYS_accept4:
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
		return RS_WAIT_TIMED;
	default:
		return RS_WAIT_OTHER;
	}
}

bool rs_wait_restart(pid_t tid, enum rs_wait wait, bool timed_too)
{
	if (wait != RS_WAIT_UNTIMED && !(wait == RS_WAIT_TIMED && timed_too))
		return false;
	rs_trace(PTRACE_POKEUSER, tid, RS_CALL_RESULT_AT, (uintptr_t)-ERESTARTNOHAND);
	return true;
}

bool rs_wait_end(pid_t tid, const struct rs_context *registers)
{
	return rs_needs_restart_block(registers) &&
	       rs_trace(PTRACE_POKEUSER, tid, RS_CALL_RESULT_AT, (uintptr_t)-EINTR) == 0;
}
