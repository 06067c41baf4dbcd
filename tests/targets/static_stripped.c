/* No libc mapping, no loader and no symbols; the main thread's TLS sits at the start of the
 * break area, before the first chunk. The allocator must be found all the same: blocks held
 * from TLS and a stack are live, freed chunks are not leaks, and the lost blocks are. */
#include "target.h"

static __thread slot local;

STEP void setup(void)
{
	slot freed[10];
	*(slot *)leak(48) = leak(64);
	local = live(80);
	for (int i = 0; i < 10; i++)
		freed[i] = calloc(1, 32);
	control();
	for (int i = 0; i < 10; i++)
		free(freed[i]);
}

static void *worker(void *arg)
{
	setup();
	slot held = root(live(96));
	park();
	free(held);
	return arg;
}

int main(void)
{
	spawn(worker);
	setup();
	ready();
	CHECK(local);
	return verdict();
}
