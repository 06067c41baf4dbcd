#include "daemon/peer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "libthread/namespaces.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

static int read_groups(struct rs_peer *peer, int connection, struct rs_error *err)
{
	socklen_t size = 0;

	/* The first call gives the size. */
	getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	if (!rs_array_reserve(&peer->groups, size / sizeof(gid_t) + 1))
		return rs_fail_memory(err);
	if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, peer->groups.at, &size) < 0)
		return rs_fail_os(err, errno, "cannot tell the client's groups");
	peer->groups.count = size / sizeof(gid_t);
	return RS_OK;
}

/* From Linux 6.5, the socket pins the process that connected. Before, its PID may have passed to
 * another, which the comparison of ids then limits to one of the same user. */
static int pin(int connection, pid_t pid)
{
	int pidfd = -1;
	socklen_t size = sizeof pidfd;

	if (getsockopt(connection, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) < 0 &&
	    errno == ENOPROTOOPT)
		return (int)syscall(SYS_pidfd_open, pid, 0);
	return pidfd;
}

static uint64_t effective_id(const struct rs_proc_text *status, const char *key)
{
	struct rs_cursor ids;
	uint64_t id;

	return rs_proc_field(status, key, &ids) && rs_cursor_number(&ids, 10, &id) &&
			       rs_cursor_number(&ids, 10, &id)
		       ? id
		       : UINT64_MAX;
}

bool rs_peer_is_unchanged(const struct rs_peer *peer, int dir)
{
	RS_AUTO_CLOSE int fd = rs_proc_open(dir, 0, "auxv");
	struct rs_proc_text status;
	Elf64_auxv_t entries[64] = { 0 };

	rs_proc_read_all(fd, entries, sizeof entries);
	rs_proc_read(&status, dir, "status");
	if (effective_id(&status, "Uid") != peer->identity.uid ||
	    effective_id(&status, "Gid") != peer->identity.gid)
		return false;
	for (size_t i = 0; i < RS_COUNT(entries); i++)
		if (entries[i].a_type == AT_SECURE)
			return entries[i].a_un.a_val == 0;
	return false;
}

/* By now the client may be running a privileged program, and stop doing so before we can tell. Only
 * capabilities that such an exec would have cleared are sure to be its own: the ambient ones. */
static uint64_t own_capabilities(const struct rs_peer *peer, const struct rs_proc_text *status)
{
	uint64_t effective = rs_proc_number(status, "CapEff", 16, 0);

	if (!rs_peer_is_unchanged(peer, peer->dir))
		return 0;
	return rs_namespace_root_is(peer->dir, peer->identity.uid)
		       ? effective
		       : effective & rs_proc_number(status, "CapAmb", 16, 0);
}

int rs_peer_open(struct rs_peer *peer, int connection, struct rs_error *err)
{
	struct rs_proc_text status;
	struct ucred credentials;
	socklen_t size = sizeof credentials;

	*peer = RS_NO_PEER;
	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
		return rs_fail_os(err, errno, "cannot tell who has connected");
	peer->pid = credentials.pid;
	peer->identity = (struct rs_identity){ credentials.uid, credentials.gid };
	if (peer->pid == 0)
		return rs_fail(err, RS_EDENIED,
			       "the daemon cannot see the client's PID namespace; run it on the "
			       "host, or use --private");
	RS_AUTO_CLOSE int pidfd = pin(connection, peer->pid);

	peer->dir = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/%d", peer->pid);
	/* The groups come first there, and would hide which PID namespace the client is in. */
	if (rs_proc_read(&status, peer->dir, "status") == -EFBIG)
		return rs_fail(err, RS_EDENIED,
			       "the client is in too many groups to be judged; leave some, or use "
			       "--private");
	/* Before the namespace is opened: moving into a new one gives them all, but only there. */
	peer->capabilities = own_capabilities(peer, &status);
	peer->user_namespace = rs_proc_open(peer->dir, 0, "ns/user");
	peer->pid_namespace = rs_proc_open(peer->dir, 0, "ns/pid");
	peer->pid_depth = rs_pid_depth(&status);
	if (pidfd < 0 || status.length == 0 ||
	    poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) != 0)
		return rs_fail(err, RS_EDENIED,
			       "the process that connected has ended; connect from one that stays");
	return read_groups(peer, connection, err);
}

bool rs_peer_in_group(const struct rs_peer *peer, gid_t group)
{
	for (size_t i = 0; i < peer->groups.count; i++)
		if (peer->groups.at[i] == group)
			return true;
	return peer->identity.gid == group;
}
