#include "base/team.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/leash.h"
#include "base/util.h"

enum {
	MOST_BY_DEFAULT = 16,
	RUN = 1 << 19 /* a huge page of the smallest items, so that few are shared */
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

	if (!rs_leash_thread_begin())
		return NULL;
	member->work(member->context, member->index);
	rs_leash_thread_end();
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

struct share {
	void (*work)(void *context, size_t first, size_t end);
	void *context;
	size_t count;
	atomic_size_t next;
};

static void take_runs(void *context, size_t member)
{
	struct share *share = context;

	(void)member;
	for (size_t first; (first = atomic_fetch_add(&share->next, RUN)) < share->count;)
		share->work(share->context, first, rs_min(first + RUN, share->count));
}

void rs_team_share(size_t size, size_t count, void (*work)(void *context, size_t first, size_t end),
		   void *context)
{
	rs_team_run(rs_min(size, count / RUN + 1), take_runs,
		    &(struct share){ .work = work, .context = context, .count = count });
}

struct race {
	const struct rs_relay *relay;
	atomic_size_t next;
	atomic_bool ended;
	pthread_mutex_t lock;
	pthread_cond_t passed;
	size_t turn;
};

static void take_turns(void *context, size_t member)
{
	struct race *race = context;
	const struct rs_relay *relay = race->relay;

	for (size_t step; !race->ended && (step = race->next++) < relay->steps;) {
		relay->prepare(relay->context, member, step);
		pthread_mutex_lock(&race->lock);
		while (race->turn != step)
			pthread_cond_wait(&race->passed, &race->lock);
		race->ended = race->ended || !relay->take(relay->context, member, step);
		race->turn++;
		pthread_cond_broadcast(&race->passed);
		pthread_mutex_unlock(&race->lock);
	}
}

void rs_team_relay(size_t size, const struct rs_relay *relay)
{
	rs_team_run(rs_min(size, relay->steps), take_turns,
		    &(struct race){ .relay = relay,
				    .lock = PTHREAD_MUTEX_INITIALIZER,
				    .passed = PTHREAD_COND_INITIALIZER });
}
