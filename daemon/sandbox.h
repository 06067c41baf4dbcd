/* What each of the daemon's three processes may do. Confinement only ever narrows: a child keeps
 * its parent's filter beneath its own. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "daemon/settings.h"

enum rs_role {
	RS_SUPERVISOR,
	RS_TRACER,
	RS_ANALYSER
};

enum rs_allowance {
	RS_ALLOW_PRIVATE = 1 << 0, /* what only a private daemon offers */
	RS_ALLOW_FORK = 1 << 1,
	RS_ALLOW_BLAME = 1 << 2
};

/* Drops the capabilities that `role` does not need with those `allowances`, and for the analyser
 * root's user id too. */
int rs_sandbox_drop_privileges(enum rs_role role, unsigned allowances, struct rs_error *err);

/* For the helper that reads filters, which the kernel allows none of its own. */
int rs_sandbox_keep_filter_reading(struct rs_error *err);

/* Loads the role's allowlist, with those `allowances`. Any other system call then fails with EPERM.
 */
int rs_sandbox_filter_calls(enum rs_role role, unsigned allowances, struct rs_error *err);

static inline unsigned rs_sandbox_allowances(const struct rs_settings *settings)
{
	return (settings->private_daemon ? RS_ALLOW_PRIVATE : 0U) |
	       (settings->allow_fork ? RS_ALLOW_FORK : 0U) |
	       (settings->allow_blame ? RS_ALLOW_BLAME : 0U);
}
