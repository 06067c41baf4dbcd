/* The only thread runs on a fiber whose stack is a malloc block, so its stack pointer is in
 * the heap. Blocks held on that stack, on a suspended fiber's and on the thread's own are live,
 * as is one held lower in the heap. A lost pair just above the fiber's stack is leaked. */
#include "target.h"
#include <ucontext.h>

enum {
	STACK = 96 << 10
};
static ucontext_t home, suspended, running;
static slot *volatile below;

static void suspended_body(void)
{
	slot held = live(48);
	scrub();
	swapcontext(&suspended, &home);
	free(held);
}

static void running_body(void)
{
	slot held = live(64);
	control();
	ready();
	free(held);
}

STEP void prepare(ucontext_t *fiber, void (*body)(void), void *stack)
{
	CHECK(getcontext(fiber) == 0);
	fiber->uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK };
	fiber->uc_link = &home;
	makecontext(fiber, body, 0);
}

STEP void setup(void)
{
	below = live(32);
	*below = live(32);
	prepare(&suspended, suspended_body, map(STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE));
	prepare(&running, running_body, live(STACK));
}

STEP void lose_pair(void)
{
	*(slot *)leak(80) = leak(96);
}

int main(void)
{
	setup();
	lose_pair();
	slot held = live(128);
	scrub();
	swapcontext(&home, &suspended);
	swapcontext(&home, &running);
	swapcontext(&home, &suspended);
	free(held);
	return verdict();
}
