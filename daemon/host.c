#include "daemon/host.h"

#include <grp.h>
#include <stddef.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

_Static_assert(RS_PASSED_SOCKET == SD_LISTEN_FDS_START, "systemd's first descriptor");

int rs_host_take_socket(int type, const char *fix, struct rs_error *err)
{
	int passed = sd_listen_fds(true);

	if (passed == 0 ||
	    (passed == 1 &&
	     sd_is_socket_unix(RS_PASSED_SOCKET, type, type == SOCK_STREAM ? 1 : -1, NULL, 0) > 0))
		return passed;
	return rs_fail(err, RS_EINVAL, "%s", fix);
}

int rs_host_join(uint64_t *watchdog_us, struct rs_error *err)
{
	(void)err;
	sd_watchdog_enabled(false, watchdog_us);
	return RS_OK;
}

void rs_host_notify(const char *state)
{
	sd_notify(false, state);
}

bool rs_host_find_group(const char *name, gid_t *id)
{
	const struct group *group = getgrnam(name);

	if (group)
		*id = group->gr_gid;
	return group != NULL;
}
