/* Starts as many threads as its argument says. "marks 0xBASE COUNT": thread N keeps BASE + N on its
 * stack. */
#include "target.h"

static void *worker(void *mark)
{
	slot held = mark;
	parked++;
	while (held)
		pause();
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	size_t count = strtoul(argv[1], NULL, 10);
	char *marks = map(count, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	pthread_attr_t small;
	pthread_t thread;

	CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 64 << 10) == 0);
	for (size_t i = 0; i < count; i++)
		if (pthread_create(&thread, &small, worker, marks + i) != 0)
			return puts("skip") < 0; /* the system's limit is lower */
	while ((size_t)parked < count)
		usleep(1000);
	fact("marks", (uintptr_t)marks, count);
	ready();
	return verdict();
}
