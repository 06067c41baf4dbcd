/* Threads run on stacks from malloc, one in an arena and one in a mapping. Only the threads keep
 * those blocks alive. Their frames and TLS are roots, and what lies below the frames is not. */
#include "target.h"

static __thread slot in_tls;

STEP void lose(void)
{
	slot deep[5000] __attribute__((unused)); /* beyond what scrub() wipes */
	deep[0] = leak(48);
}

static void *worker(void *arg)
{
	slot in_frame = live(64);
	in_tls = live(80);
	lose();
	park();
	CHECK(in_frame);
	return arg;
}

STEP void start(size_t size)
{
	pthread_attr_t attributes;
	CHECK(pthread_attr_init(&attributes) == 0);
	CHECK(pthread_attr_setstack(&attributes, live(size), size) == 0);
	CHECK(pthread_create(&threads[spawned++], &attributes, worker, NULL) == 0);
	while (parked < spawned)
		usleep(1000);
}

int main(void)
{
	start(100000);
	start(1 << 20);
	control();
	ready();
	return verdict();
}
