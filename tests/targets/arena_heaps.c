/* One thread allocates 150 MB, so its arena spans three 64 MiB heaps and the top chunk is in
 * the last. A list through all three is live; the lost pairs in each heap are leaks. */
#include "target.h"

enum {
	SIZE = 100000,
	BLOCKS = 1500
};
static slot list;

STEP void setup(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		slot *node = malloc(SIZE);
		CHECK(node);
		node[0] = list;
		list = (void *)node;
		if (i % 250 == 125) {
			slot *lost = declare("leak", malloc(SIZE), SIZE);
			lost[0] = declare("leak", malloc(SIZE), SIZE);
			declare("live", (void *)node, SIZE);
		}
	}
}

static void *worker(void *arg)
{
	setup();
	park();
	return arg;
}

int main(void)
{
	spawn(worker);
	ready();
	return verdict();
}
