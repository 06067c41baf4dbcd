/* What `rootscan doctor` can tell about this machine without a daemon's help. */
#pragma once

#include <stdbool.h>

enum check_result {
	CHECK_OK,
	CHECK_WARNING, /* some scans would fail */
	CHECK_FAILED,
};

struct check {
	enum check_result result;
	char message[1024]; /* unless all is well, with the fix */
};

struct check check_says(enum check_result result, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

struct check check_kernel(void);
/* A private daemon inherits our rights and limits; any other has its own. */
struct check check_proc(bool private_daemon);
struct check check_capabilities(bool private_daemon);
struct check check_yama(bool private_daemon);
struct check check_seccomp(bool private_daemon);
struct check check_pid_namespace(void);
/* The places that --debug-dir, --sysroot and DEBUGINFOD_URLS name. */
struct check check_debug_files(bool of_process);
