#include "daemon/policy.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include "libthread/namespaces.h"

enum {
	MOST_GENERATIONS = 4096
};

const char *rs_policy_objection(const struct rs_policy_facts *facts)
{
	if (facts->peer_is_root || facts->itself)
		return NULL;
	if (!facts->peer_is_over && !facts->same_ids)
		return "it belongs to another user or group; ask as that user, or as root";
	if (!facts->peer_is_over && !facts->same_user_namespace)
		return "it is in another user namespace; ask from there, or as root";
	if (!facts->peer_is_over && facts->more_capable)
		return "it has capabilities that you lack; ask as root";
	if (!facts->dumpable)
		return "it is root's, or not dumpable, as after a change of user; ask as root";
	if (facts->yama_scope >= 3)
		return "Yama forbids all tracing (kernel.yama.ptrace_scope is 3); boot with a "
		       "lower setting";
	if (facts->yama_scope == 0 || facts->peer_is_over || facts->yama_exempt ||
	    (facts->yama_scope == 1 && (facts->descendant || facts->invites)))
		return NULL;
	return "Yama restricts tracing (kernel.yama.ptrace_scope); ask as root, or join the group "
	       "that "
	       "yama_exempt_group names in the daemon's configuration";
}

static bool descends_from(pid_t ancestor, const struct rs_proc_text *status)
{
	uint64_t parent = rs_proc_number(status, "PPid", 10, 0);
	struct rs_proc_text above;

	for (int i = 0; i < MOST_GENERATIONS && parent != 0 && parent != (uint64_t)ancestor; i++) {
		rs_proc_read(&above, AT_FDCWD, "/proc/%d/status", (pid_t)parent);
		parent = rs_proc_number(&above, "PPid", 10, 0);
	}
	return parent == (uint64_t)ancestor;
}

static int open_memory(const void *dir)
{
	return rs_proc_open(*(const int *)dir, 0, "mem");
}

static bool can_open_memory(const struct rs_peer *peer, int dir)
{
	RS_AUTO_CLOSE int fd = rs_identity_run(&peer->identity, open_memory, &dir);

	return fd >= 0;
}

/* A program that may only be executed keeps its code from the one who started it. */
static bool can_read_program(const struct rs_peer *peer, int dir)
{
	RS_AUTO_CLOSE int program = rs_proc_open(dir, O_PATH, "exe");
	RS_AUTO_CLOSE int fd = rs_identity_reopen(&peer->identity, program);

	return fd >= 0;
}

/* The files of a task that is not dumpable belong to root, or to the root of its user namespace.
 * Of that root's own tasks we cannot tell, so they count only for one with every right there. */
static bool is_dumpable(int dir, bool peer_is_over)
{
	struct stat folder;
	struct stat memory;

	return fstat(dir, &folder) == 0 && fstatat(dir, "mem", &memory, 0) == 0 &&
	       memory.st_uid == folder.st_uid && memory.st_gid == folder.st_gid &&
	       memory.st_uid != 0 && (peer_is_over || !rs_namespace_root_is(dir, memory.st_uid));
}

static void gather(const struct rs_peer *peer, const struct rs_settings *settings, int dir,
		   struct rs_policy_facts *facts)
{
	RS_AUTO_CLOSE int space = rs_proc_open(dir, 0, "ns/user");
	struct rs_proc_text status;
	uid_t owner = (uid_t)-1;

	bool whole = rs_proc_read(&status, dir, "status") >= 0;
	bool within = rs_namespace_within(space, peer->user_namespace, &owner);
	bool peer_lives =
		faccessat(peer->dir, "task", F_OK, 0) == 0; /* so its PID is still its own */

	facts->itself = peer_lives &&
			rs_proc_number(&status, "Tgid", 10, 0) == (uint64_t)peer->pid &&
			rs_peer_is_unchanged(peer, dir) && can_read_program(peer, dir);
	facts->same_ids = rs_proc_ids_are(&status, "Uid", peer->identity.uid) &&
			  rs_proc_ids_are(&status, "Gid", peer->identity.gid);
	facts->same_user_namespace = rs_namespace_same(space, peer->user_namespace);
	facts->more_capable =
		!whole || (rs_proc_number(&status, "CapPrm", 16, UINT64_MAX) & ~peer->capabilities);
	facts->peer_is_over = within && (owner == peer->identity.uid ||
					 (peer->capabilities >> CAP_SYS_PTRACE & 1));
	facts->dumpable = is_dumpable(dir, facts->peer_is_over);
	facts->yama_scope = rs_proc_yama_scope();
	facts->yama_exempt = settings->has_yama_exempt_group &&
			     rs_peer_in_group(peer, settings->yama_exempt_group);
	if (facts->yama_scope == 1) {
		facts->descendant = peer_lives && descends_from(peer->pid, &status);
		facts->invites = can_open_memory(peer, dir);
	}
}

int rs_policy_check(const struct rs_peer *peer, const struct rs_settings *settings,
		    const struct rs_target *target, pid_t tid, struct rs_error *err)
{
	struct rs_policy_facts facts = { .peer_is_root = peer->identity.uid == 0 };

	if (!facts.peer_is_root) {
		RS_AUTO_CLOSE int dir = rs_proc_open(target->tasks, O_DIRECTORY, "%d", tid);

		gather(peer, settings, dir, &facts);
	}
	const char *objection = rs_policy_objection(&facts);

	if (objection && rs_proc_state_is_dead(rs_proc_thread_state(target->tasks, tid)))
		return rs_fail(err, RS_EAGAIN, "the threads of process %d kept ending; try again",
			       target->known_as);
	return objection ? rs_fail(err, RS_EDENIED, "not permitted to inspect process %d: %s",
				   target->known_as, objection)
			 : RS_OK;
}
