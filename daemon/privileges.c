#include <errno.h>
#include <grp.h>
#include <stdbool.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "base/util.h"
#include "daemon/sandbox.h"

enum {
	NOBODY = 65534
};

static const cap_value_t tracing_capabilities[] = {
	CAP_SYS_PTRACE,         /* to stop and read the processes of others */
	CAP_DAC_READ_SEARCH,    /* their files in /proc are readable only by their owners */
	CAP_CHECKPOINT_RESTORE, /* /proc/PID/map_files, which reaches deleted libraries */
	CAP_SYS_NICE,           /* so that a pause does not wait for a CPU */
	CAP_SETUID,             /* for the analyser to leave our user and groups */
	CAP_SETGID,
	CAP_KILL,      /* to end the analyser after that */
	CAP_SYS_ADMIN, /* last, and only under RS_ALLOW_BLAME: for uprobes */
};

static void free_capabilities(cap_t *capabilities)
{
	cap_free(*capabilities);
}

static bool has(cap_t capabilities, cap_value_t capability)
{
	cap_flag_value_t value;

	return cap_get_flag(capabilities, capability, CAP_PERMITTED, &value) == 0 &&
	       value == CAP_SET;
}

static int become_nobody(struct rs_error *err)
{
	/* A user namespace may forbid setgroups, and may map no user but root. Its root is then an
	 * ordinary user outside, with no capability left inside. */
	if ((setgroups(0, NULL) < 0 && errno != EPERM) ||
	    (setresgid(NOBODY, NOBODY, NOBODY) < 0 && errno != EINVAL) ||
	    (setresuid(NOBODY, NOBODY, NOBODY) < 0 && errno != EINVAL))
		return rs_fail_os(err, errno, "the analyser cannot become user %d", NOBODY);
	return RS_OK;
}

static int keep_only(const cap_value_t *wanted, size_t count, struct rs_error *err)
{
	RS_CLEANUP(free_capabilities) cap_t held = cap_get_proc();
	RS_CLEANUP(free_capabilities) cap_t kept = cap_init();

	if (!held || !kept)
		return rs_fail_os(err, errno, "cannot read the daemon's capabilities");
	for (size_t i = 0; i < count; i++) {
		/* Container runtimes give the wider one by default, and not the narrower. */
		cap_value_t capability = wanted[i] == CAP_DAC_READ_SEARCH && !has(held, wanted[i])
						 ? CAP_DAC_OVERRIDE
						 : wanted[i];

		if (has(held, capability)) {
			cap_set_flag(kept, CAP_PERMITTED, 1, &capability, CAP_SET);
			cap_set_flag(kept, CAP_EFFECTIVE, 1, &capability, CAP_SET);
		}
	}
	return cap_set_proc(kept) < 0 ? rs_fail_os(err, errno, "cannot drop capabilities") : RS_OK;
}

int rs_sandbox_drop_privileges(enum rs_role role, unsigned allowances, struct rs_error *err)
{
	if (role != RS_ANALYSER)
		return keep_only(tracing_capabilities,
				 RS_COUNT(tracing_capabilities) - !(allowances & RS_ALLOW_BLAME),
				 err);
	RS_CLEANUP(free_capabilities) cap_t held = cap_get_proc();

	if (!held)
		return rs_fail_os(err, errno, "cannot read the daemon's capabilities");
	if ((has(held, CAP_SETUID) && has(held, CAP_SETGID) && become_nobody(err) < 0) ||
	    keep_only(NULL, 0, err) < 0)
		return err->code;
	/* Not dumpable: an image holds a target's secrets, and belongs in no core file. */
	return prctl(PR_SET_DUMPABLE, 0) < 0 ? rs_fail_os(err, errno, "cannot drop capabilities")
					     : RS_OK;
}

int rs_sandbox_keep_filter_reading(struct rs_error *err)
{
	static const cap_value_t reading[] = { CAP_SYS_ADMIN, CAP_SYS_PTRACE, CAP_SYS_NICE };

	/* Or root would get all back by an exec. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return rs_fail_os(err, errno, "cannot drop capabilities");
	return keep_only(reading, RS_COUNT(reading), err);
}
