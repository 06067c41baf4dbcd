/* Having a sleeping thread of the daemon wake on our own CPU, which we are about to leave. The
 * kernel would choose an idle one, which takes longer to wake than most steps of a small hold take,
 * and has none of their data. */
#pragma once

#include <sched.h>
#include <sys/types.h>

/* From here on, a hold gains more by a second CPU than it loses by waking that. */
enum {
	RS_MANY_THREADS = 24
};

/* A zeroed one binds nobody. */
struct rs_summons {
	pid_t tid;
	cpu_set_t before;
};

/* Does nothing if the thread may not run here, or the kernel refuses. */
void rs_summons_issue(struct rs_summons *summons, pid_t tid);

/* Gives the thread its CPUs back. Due before its id can pass to another. */
void rs_summons_lift(struct rs_summons *summons);
