/* Opening files with a client's rights in place of our own. This changes only the calling thread.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct rs_identity {
	uid_t uid;
	gid_t gid;
};

/* Runs `work` as `who`, with no capability; or as ourselves if `who` is NULL. The tracer has taken
 * the client's other groups for good. Gives its result, or -EPERM if we cannot become `who`. */
int rs_identity_run(const struct rs_identity *who, int (*work)(const void *argument),
		    const void *argument);

/* Opens for reading, as `who`, the file behind a descriptor of ours. Only the file's own mode
 * counts, not that of the folders above it. Gives a negative errno value on failure. */
int rs_identity_reopen(const struct rs_identity *who, int handle);
