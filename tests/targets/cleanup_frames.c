/* Waits in getchar, below a function that has cleanup code as glibc's stdio has too. */
#include "target.h"

static void clean_up(slot *block)
{
	free(*block);
}

STEP void with_cleanup(void)
{
	slot block __attribute__((cleanup(clean_up))) = live(64);

	CHECK(block);
	SAY("ready\n");
	while (getchar() != EOF)
		continue;
}

int main(void)
{
	with_cleanup();
	return verdict();
}
