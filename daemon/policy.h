/* Who may inspect what (docs/internals/security.md). The rules follow the kernel's
 * __ptrace_may_access, cap_ptrace_access_check and yama_ptrace_access_check, and refuse where /proc
 * cannot tell. */
#pragma once

#include "daemon/peer.h"
#include "daemon/settings.h"
#include "libthread/target.h"

/* What the decision rests on. */
struct rs_policy_facts {
	bool peer_is_root;
	bool itself;   /* the target is the peer, and still the program that connected */
	bool same_ids; /* its real, effective and saved ids are the peer's */
	bool dumpable;
	bool same_user_namespace;
	bool more_capable; /* it has a capability that the peer lacks */
	bool peer_is_over; /* the peer has CAP_SYS_PTRACE in the target's user namespace */
	int yama_scope;
	bool yama_exempt;
	bool descendant; /* of the peer */
	bool invites;    /* by PR_SET_PTRACER_ANY */
};

/* Why not, with the fix; or NULL if the peer may. */
const char *rs_policy_objection(const struct rs_policy_facts *facts);

/* Judges by thread `tid` of the target. Only a verdict on a stopped thread is sure to last. */
int rs_policy_check(const struct rs_peer *peer, const struct rs_settings *settings,
		    const struct rs_target *target, pid_t tid, struct rs_error *err);
