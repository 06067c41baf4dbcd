#include "base/team.h"

#include <pthread.h>
#include <sched.h>

#include "base/util.h"

enum {
	MOST_BY_DEFAULT = 16
};

struct member {
	pthread_t thread;
	void (*work)(void *context, size_t member);
	void *context;
	size_t index;
};

size_t rs_team_size(size_t wanted)
{
	cpu_set_t allowed;

	if (wanted != 0)
		return rs_min(wanted, RS_TEAM_MOST);
	/* It fails only on a machine with more CPUs than the set has room for. */
	if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
		return MOST_BY_DEFAULT;
	return rs_min((uint64_t)CPU_COUNT(&allowed), MOST_BY_DEFAULT);
}

static void *run_member(void *argument)
{
	const struct member *member = argument;

	member->work(member->context, member->index);
	return NULL;
}

void rs_team_run(size_t size, void (*work)(void *context, size_t member), void *context)
{
	struct member members[RS_TEAM_MOST];
	size_t started = 1;

	for (; started < rs_min(size, RS_TEAM_MOST); started++) {
		members[started] =
			(struct member){ .work = work, .context = context, .index = started };
		if (pthread_create(&members[started].thread, NULL, run_member, &members[started]) !=
		    0)
			break;
	}
	work(context, 0);
	while (--started > 0)
		pthread_join(members[started].thread, NULL);
}
