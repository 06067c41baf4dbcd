#include "libthread/summons.h"

void rs_summons_issue(struct rs_summons *summons, pid_t tid)
{
	size_t cpu = (size_t)sched_getcpu();
	cpu_set_t here;

	rs_summons_lift(summons);
	if (sched_getaffinity(tid, sizeof summons->before, &summons->before) < 0 ||
	    !CPU_ISSET(cpu, &summons->before))
		return;
	CPU_ZERO(&here);
	CPU_SET(cpu, &here);
	if (sched_setaffinity(tid, sizeof here, &here) == 0)
		summons->tid = tid;
}

void rs_summons_lift(struct rs_summons *summons)
{
	if (summons->tid != 0)
		sched_setaffinity(summons->tid, sizeof summons->before, &summons->before);
	summons->tid = 0;
}
