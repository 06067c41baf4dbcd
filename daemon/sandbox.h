/* What each of the daemon's three processes may do. Confinement only ever narrows: a child keeps
 * its parent's filter beneath its own. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum rs_role {
	RS_SUPERVISOR,
	RS_TRACER,
	RS_ANALYSER
};

/* Drops the capabilities that `role` does not need, and for the analyser root's user id too. */
int rs_sandbox_drop_privileges(enum rs_role role, struct rs_error *err);

/* Loads the role's allowlist. Any other system call then fails with EPERM. */
int rs_sandbox_filter_calls(enum rs_role role, bool private_daemon, struct rs_error *err);
