/* Both threads run on fibers, and hold blocks there and on their own stacks. The worker's fiber is
 * a megabyte deep, and the main thread's is a malloc block with a decoy just above it. A third
 * fiber is suspended: "suspended 0xSTART 0xEND" is its stack, "sleeping 0xSLOT 0xVALUE" its block.
 */
#include "target.h"
#include <ucontext.h>

enum {
	SMALL = 96 << 10,
	LARGE = 2 << 20,
	DEPTH = 1 << 20
};

struct fiber {
	ucontext_t own, caller;
};
static struct fiber suspended, shallow, deep;

STEP void enter(struct fiber *fiber, void (*body)(void), void *stack, size_t size)
{
	CHECK(getcontext(&fiber->own) == 0);
	fiber->own.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	fiber->own.uc_link = &fiber->caller;
	makecontext(&fiber->own, body, 0);
	CHECK(swapcontext(&fiber->caller, &fiber->own) == 0);
}

static void suspended_body(void)
{
	slot held = live(48);
	fact("sleeping", (uintptr_t)&held, (uintptr_t)held);
	swapcontext(&suspended.own, &suspended.caller);
}

static void shallow_body(void)
{
	slot held = root(live(48));
	ready();
	free(held);
}

STEP void descend(void)
{
	slot frame[DEPTH / sizeof(slot)];
	frame[0] = root(live(48));
	park();
	free(frame[0]);
}

static void deep_body(void)
{
	slot held = root(live(48));
	descend();
	free(held);
}

static void *worker(void *arg)
{
	slot held = root(live(48));
	fact("deep", (uintptr_t)gettid(), 0);
	enter(&deep, deep_body, map(LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE), LARGE);
	free(held);
	return arg;
}

STEP void *stack_below_decoy(void)
{
	slot *stack = live(SMALL + 64);
	stack[SMALL / sizeof(slot) + 4] = decoy(live(48));
	fact("shallow", (uintptr_t)stack, (uintptr_t)stack + SMALL);
	return (void *)stack;
}

int main(void)
{
	slot held = root(live(48));
	char *stack = map(SMALL, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	fact("suspended", (uintptr_t)stack, (uintptr_t)stack + SMALL);
	enter(&suspended, suspended_body, stack, SMALL);
	spawn(worker);
	void *heap_stack = stack_below_decoy();
	scrub();
	enter(&shallow, shallow_body, heap_stack, SMALL);
	free(held);
	return verdict();
}
