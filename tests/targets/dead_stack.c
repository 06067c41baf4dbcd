/* The last copies of two addresses lie in dead stack: 48 KiB below the main thread's stack
 * pointer and 256 bytes below another thread's. Both blocks are leaks. A block held in a
 * frame that is still active is live. */
#include "target.h"

uintptr_t stale;

STEP void deep_call(void)
{
	slot frame[6144]; /* its low end is beyond the reach of scrub() */
	frame[0] = leak(48);
	__asm__ volatile("" ::"r"(frame) : "memory");
}

STEP void setup(void)
{
	stale = hide(leak(64));
}

static void *worker(void *arg)
{
	setup();
	slot held = root(live(80));
	scrub();
	__asm__ volatile("sub $256, %%rsp; mov stale(%%rip), %%rax; xor mask(%%rip), %%rax\n"
			 "mov %%rax, (%%rsp); xor %%eax, %%eax; add $256, %%rsp\n" PARK ::
				 : SCRATCH);
	free(held);
	return arg;
}

int main(void)
{
	spawn(worker);
	deep_call();
	control();
	ready();
	return verdict();
}
