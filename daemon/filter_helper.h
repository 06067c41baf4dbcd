/* The process that reads seccomp filters for the tracers, and so has CAP_SYS_ADMIN in their place.
 */
#pragma once

#include "daemon/settings.h"

/* Before the supervisor is confined. Starts a helper if we have the rights, and else leaves it to
 * systemd. Gives its id, or 0. It ends once no process has `reader` open. */
pid_t rs_filter_helper_start(const struct rs_settings *settings, struct rs_filter_reader *reader);

/* The helper that systemd starts. */
int rs_filter_helper_serve_activated(struct rs_error *err);
