/* Three relays of short-lived threads: each thread starts its successor, hands it a block and
 * exits, so any list of threads is stale at once. The scan must finish, find the three
 * blocks live, and leave every relay running. */
#include "target.h"

enum {
	RELAYS = 3,
	STACKS = 3 * RELAYS
};
struct baton {
	pthread_t previous;
	_Atomic long *laps;
};
static _Atomic long laps[RELAYS];
static pthread_attr_t small;

static void *idle(void *arg)
{
	return arg;
}

static void *runner(void *arg)
{
	struct baton *volatile baton = arg;
	pthread_t next;
	if ((*baton->laps)++)
		CHECK(pthread_join(baton->previous, NULL) == 0);
	baton->previous = pthread_self();
	CHECK(pthread_create(&next, &small, runner, baton) == 0);
	return NULL;
}

STEP void setup(void)
{
	pthread_t thread[STACKS];
	CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 1 << 20) == 0);
	/* Fill glibc's stack cache first; after this no thread is ever inside malloc. */
	for (int i = 0; i < STACKS; i++)
		CHECK(pthread_create(&thread[i], &small, idle, NULL) == 0);
	for (int i = 0; i < STACKS; i++)
		CHECK(pthread_join(thread[i], NULL) == 0);
	for (int i = 0; i < RELAYS; i++) {
		struct baton *baton = live(sizeof *baton);
		baton->laps = &laps[i];
		CHECK(pthread_create(&thread[i], &small, runner, baton) == 0);
	}
}

STEP void await_progress(void)
{
	for (int i = 0, ms = 0; i < RELAYS; i++)
		for (long goal = laps[i] + 10; laps[i] < goal; usleep(1000))
			CHECK(ms++ < 10000);
}

int main(void)
{
	setup();
	await_progress();
	control();
	ready();
	await_progress();
	return verdict();
}
