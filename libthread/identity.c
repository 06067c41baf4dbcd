#include "libthread/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "libthread/proc.h"

/* These calls report no failure, but a second one tells what the first has done. */
static bool become(struct rs_identity who)
{
	setfsgid(who.gid);
	setfsuid(who.uid);
	return (gid_t)setfsgid(who.gid) == who.gid && (uid_t)setfsuid(who.uid) == who.uid;
}

int rs_identity_run(const struct rs_identity *who, int (*work)(const void *argument),
		    const void *argument)
{
	if (!who)
		return work(argument);
	cap_t ours = cap_get_proc();
	cap_t none = cap_dup(ours);
	int result = -EPERM;

	if (none) {
		if (cap_clear_flag(none, CAP_EFFECTIVE) == 0 && become(*who) &&
		    cap_set_proc(none) == 0)
			result = work(argument);
		/* To go on as someone else would be worse than to end. */
		if (cap_set_proc(ours) < 0 || !become((struct rs_identity){ geteuid(), getegid() }))
			_exit(EXIT_FAILURE);
	}
	cap_free(none);
	cap_free(ours);
	return result;
}

struct reopening {
	int descriptors;
	int handle;
};

static int reopen(const void *argument)
{
	const struct reopening *reopening = argument;

	return rs_proc_open(reopening->descriptors, O_NONBLOCK | O_NOCTTY, "%d", reopening->handle);
}

int rs_identity_reopen(const struct rs_identity *who, int handle)
{
	struct reopening reopening = { rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/thread-self/fd"),
				       handle };
	int fd = rs_identity_run(who, reopen, &reopening);

	close(reopening.descriptors);
	return fd;
}
