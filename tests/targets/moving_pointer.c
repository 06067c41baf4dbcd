/* Two threads each move the only pointer to a block, without pause, among a register, their
 * stack, a global and the far end of the heap. Only a view of one instant finds both live. */
#include "target.h"

static slot globals[2], far_block;
static _Atomic int taken, finished;

static void *juggle(void *unused)
{
	int self = taken++;
	slot on_stack = NULL, *far = (slot *)far_block + self;
	uintptr_t hidden = hide(live(48));
	scrub();
	__asm__ volatile("xor mask(%%rip), %0; lock incl parked(%%rip)\n"
			 "1: xchg %0, %1; pause; xchg %0, %1\n"
			 "xchg %0, %2; pause; xchg %0, %2\n"
			 "xchg %0, %3; pause; xchg %0, %3\n"
			 "cmpl $0, %4; je 1b"
			 : "+r"(hidden), "+m"(on_stack), "+m"(globals[self]), "+m"(*far)
			 : "m"(finished)
			 : "cc", "memory");
	free((void *)hidden);
	return unused;
}

STEP void build(void)
{
	for (int i = 0; i < 200; i++) {
		slot *link = calloc(1, 100000);
		link[2] = far_block;
		far_block = (void *)link;
	}
}

int main(void)
{
	build();
	control();
	spawn(juggle);
	spawn(juggle);
	ready();
	finished = 1;
	return verdict();
}
