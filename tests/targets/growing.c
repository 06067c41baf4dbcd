/* Grows at each line on stdin: 'g' keeps 100 blocks and leaks 3 that hold one each; 'f' frees what
 * it keeps; 's' frees a leak that it had hidden, and leaks another of that size elsewhere;
 * 'x' executes itself again. */
#include "target.h"

static slot kept[1000];
static int count;
static uintptr_t hidden;

STEP void grow(void)
{
	for (int i = 0; i < 100; i++)
		kept[count++] = calloc(1, 1000);
	for (int i = 0; i < 3; i++) {
		slot *head = calloc(1, 200);

		head[0] = calloc(1, 312);
	}
}

STEP void shrink(void)
{
	while (count > 0) {
		free(kept[--count]);
		kept[count] = NULL;
	}
}

STEP void swap_leak(void)
{
	uintptr_t next = hide(calloc(1, 504));

	if (hidden)
		free((void *)(hidden ^ mask));
	hidden = next;
}

int main(int argc, char **argv)
{
	char order[2];

	swap_leak();
	for (;;) {
		scrub();
		CHECK(write(1, "ready\n", 6) == 6);
		if (read(0, order, sizeof order) <= 0)
			return verdict();
		if (order[0] == 'g')
			grow();
		else if (order[0] == 'f')
			shrink();
		else if (order[0] == 'x')
			CHECK(argc > 0 && execv(argv[0], argv) == 0);
		else
			swap_leak();
	}
}
