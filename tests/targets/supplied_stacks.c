/* Two threads run on stacks that the program supplied: neighbours in one mapping, with no guard
 * page between them. Each holds a block, which is a decoy for the other, as is one just above both
 * stacks. "stack TID 0xTOP" gives the lower one. */
#include "target.h"

enum {
	STACK = 256 << 10
};
static char *stacks;
static pid_t tids[2];
static void *blocks[3];

static void *worker(void *arg)
{
	slot held = blocks[parked] = root(live(48));
	tids[parked] = gettid();
	park();
	free(held);
	return arg;
}

STEP void start(char *stack)
{
	pthread_attr_t supplied;
	CHECK(pthread_attr_init(&supplied) == 0);
	CHECK(pthread_attr_setstack(&supplied, stack, STACK) == 0);
	CHECK(pthread_create(&threads[spawned++], &supplied, worker, NULL) == 0);
	while (parked < spawned)
		usleep(1000);
}

int main(void)
{
	stacks = map(3 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	*(slot *)(stacks + 2 * STACK) = blocks[2] = live(48);
	start(stacks);
	start(stacks + STACK);
	fact("stack", (uintptr_t)tids[0], (uintptr_t)stacks + STACK);
	for (int i = 0; i < 2; i++) {
		fact("decoy", (uintptr_t)tids[i], (uintptr_t)blocks[1 - i]);
		fact("decoy", (uintptr_t)tids[i], (uintptr_t)blocks[2]);
	}
	ready();
	return verdict();
}
