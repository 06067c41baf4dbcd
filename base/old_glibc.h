/* What glibc has gained since 2.31, the oldest that rootscan builds with. The Makefile includes
 * this in every file. */
#pragma once

#include <features.h>

#if !__GLIBC_PREREQ(2, 34)
#include <linux/close_range.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYS_close_range __NR_close_range
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

static inline int close_range(unsigned first, unsigned last, int flags)
{
	return (int)syscall(SYS_close_range, first, last, flags);
}

static inline void closefrom(int first)
{
	close_range((unsigned)first, ~0U, 0);
}
#endif

#if !__GLIBC_PREREQ(2, 32)
#include <stdio.h>

static inline const char *strerrordesc_np(int error)
{
	return error >= 0 && error < _sys_nerr ? _sys_errlist[error] : NULL;
}
#endif
