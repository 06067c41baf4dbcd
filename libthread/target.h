/* A process, pinned so that its id cannot come to mean another. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "libimage/image.h"
#include "libthread/identity.h"

struct rs_target {
	pid_t pid;
	pid_t known_as;                   /* its id in the client's PID namespace */
	unsigned pid_depth;               /* of that namespace, below ours */
	const struct rs_identity *reader; /* in whose name its files are opened; NULL for ours */
	char name[RS_NAME_SIZE];
	int pidfd;
	int dir;   /* /proc/PID */
	int tasks; /* /proc/PID/task */
};

#define RS_NO_TARGET ((struct rs_target){ .pidfd = -1, .dir = -1, .tasks = -1 })

/* `id` is that of the process or of any of its threads, and `named` is what the client calls it.
 * Close the target after a failure too. */
int rs_target_open(struct rs_target *target, pid_t id, pid_t named, unsigned pid_depth,
		   struct rs_error *err);
void rs_target_close(struct rs_target *target);

/* These fill `err` with the cause and the fix, and return its code. */
int rs_target_unknown(pid_t named, struct rs_error *err);
int rs_target_lacks_thread(const struct rs_target *target, pid_t named, struct rs_error *err);
int rs_target_ended(const struct rs_target *target, struct rs_error *err);
int rs_target_not_64_bit(const struct rs_target *target, struct rs_error *err);
/* Works out why the kernel would not let us trace or read thread `tid`. */
int rs_target_refused(const struct rs_target *target, pid_t tid, struct rs_error *err);
