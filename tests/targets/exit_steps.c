/* Leaks one block, and exits when another thread has run as many instructions as the argument says
 * of calls that split and merge chunks. It prints "finished" if there are fewer. */
#include "target.h"

static long steps_left;
static slot blocks[8];

static void on_step(int signal)
{
	(void)signal;
	if (steps_left-- > 0)
		return;
	for (parked++;;)
		pause();
}

/* Each holds the only pointer to another. */
STEP void *filled(size_t size)
{
	slot *block = malloc(size);

	block[0] = malloc(24);
	return (void *)block;
}

STEP void prepare(void)
{
	blocks[0] = malloc(9000);
	blocks[1] = filled(9000);
	blocks[2] = malloc(3000);
	blocks[3] = malloc(3000);
	blocks[4] = malloc(3000);
	blocks[5] = filled(2000);
	free(blocks[0]);
	free(blocks[2]);
	free(blocks[4]);
}

#define TRAP_FLAG(operation)                                   \
	__asm__ volatile("sub $128, %%rsp; pushf; " operation  \
			 ", (%%rsp); popf; add $128, %%rsp" :: \
				 : "memory")

static void *work(void *unused)
{
	prepare();
	scrub();
	TRAP_FLAG("orq $0x100");
	free(blocks[3]);                      /* merges both ways */
	blocks[0] = malloc(2000);             /* splits a free chunk */
	blocks[1] = realloc(blocks[1], 4000); /* splits one in use */
	blocks[1] = realloc(blocks[1], 6000); /* grows into a free one */
	blocks[6] = malloc(20000);            /* splits the top */
	blocks[6] = realloc(blocks[6], 30000);
	free(blocks[6]); /* merges with it */
	TRAP_FLAG("andq $~0x100");
	SAY("finished\n");
	parked++;
	return unused;
}

int main(int argc, char **argv)
{
	steps_left = strtol(argv[argc - 1], NULL, 10);
	signal(SIGTRAP, on_step);
	control();
	free(realloc(blocks[7] = malloc(8), 9)); /* so that no call is bound amid the steps */
	blocks[7] = NULL;
	scrub();
	spawn(work);
	return 0;
}
