/* A static program can load neither libsystemd nor the host's name services. */
#include "daemon/host.h"

#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int refuse_if_set(const char *variable, struct rs_error *err)
{
	if (!getenv(variable))
		return RS_OK;
	return rs_fail(err, RS_EUNSUPPORTED,
		       "%s is set, and the single file does not speak to systemd; for its units, "
		       "install rootscan's package or use `make install`",
		       variable);
}

int rs_host_take_socket(int type, const char *fix, struct rs_error *err)
{
	(void)type, (void)fix;
	return refuse_if_set("LISTEN_FDS", err);
}

int rs_host_join(uint64_t *watchdog_us, struct rs_error *err)
{
	*watchdog_us = 0;
	return refuse_if_set("NOTIFY_SOCKET", err);
}

/* Nobody listens, or joining would have failed. */
void rs_host_notify(const char *state)
{
	(void)state;
}

bool rs_host_find_group(const char *name, gid_t *id)
{
	FILE *groups = fopen("/etc/group", "re");
	const struct group *group = NULL;

	if (!groups)
		return false;
	while ((group = fgetgrent(groups)) && strcmp(group->gr_name, name) != 0)
		continue;
	if (group)
		*id = group->gr_gid;
	(void)fclose(groups);
	return group != NULL;
}
