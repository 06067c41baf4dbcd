/* Takes 128 MiB at the first byte on stdin. At each further one, two threads write to all of its
 * pages as fast as they can. It replies "done" to each. */
#include <pthread.h>

#include "target.h"

enum {
	HALF = 64 << 20
};

static char *bulk;

static void *write_half(void *half)
{
	for (size_t at = 0; at < HALF; at += 4096)
		((volatile char *)half)[at]++;
	return NULL;
}

int main(void)
{
	pthread_t thread;

	control();
	bulk = map(2 * HALF, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	scrub();
	SAY("ready\n");
	while (read(0, &sink, 1) == 1) {
		CHECK(pthread_create(&thread, NULL, write_half, bulk) == 0);
		write_half(bulk + HALF);
		CHECK(pthread_join(thread, NULL) == 0);
		SAY("done\n");
	}
	return 0;
}
