/* Failures: a code that the caller can act on, and one line with the cause and the fix. */
#pragma once

/* The values are those of enum rootscan_status, and travel on the wire. */
enum rs_status {
	RS_OK = 0,
	RS_EINVAL = -1,
	RS_ENOMEM = -2,
	RS_ESYSTEM = -3,
	RS_ENOPROCESS = -4,
	RS_EDENIED = -5,
	RS_EBUSY = -6,
	RS_EUNSUPPORTED = -7,
	RS_ELIMIT = -8,
	RS_EPROTOCOL = -9,
	RS_EDAEMON = -10,
	RS_EAGAIN = -11,
	RS_EEXPIRED = -12,
	RS_EMISSING = -13,
	RS_ECORRUPT = -14,
};

#define RS_FIX_DESCRIPTORS "raise the limit on open files: `ulimit -n`, or a service's LimitNOFILE="

struct rs_error {
	enum rs_status code;
	char message[768];
};

void rs_error_set(struct rs_error *err, enum rs_status code, int os_error, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* These record a failure and yield its code. They are macros so that compilers and analysers see
 * that the result is negative. None allocates or locks. */
#define rs_fail(err, code, ...) (rs_error_set(err, code, 0, __VA_ARGS__), (int)(code))
#define rs_fail_os(err, os_error, ...) \
	(rs_error_set(err, RS_ESYSTEM, os_error, __VA_ARGS__), (int)RS_ESYSTEM)
#define rs_fail_memory(err) \
	rs_fail(err, RS_ENOMEM, "out of memory; free some, or raise rootscan's memory limit")
