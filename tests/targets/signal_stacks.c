/* Every thread waits in a signal handler on an alternate stack, and holds blocks there and on the
 * stack that was interrupted. A fact "NAME TID 0xTOP" gives each thread and its alternate stack.
 * The decoys lie just above an alternate stack, or in the dead part of the interrupted one. */
#include "target.h"

#ifndef SS_AUTODISARM
#define SS_AUTODISARM INT32_MIN /* glibc's headers lack it */
#endif
enum {
	STACK = 128 << 10,
	WORDS = STACK / sizeof(slot)
};

static __thread int nesting;
static __thread slot *second_stack;

STEP void use_stack(slot *stack, int flags)
{
	stack_t alternate = { .ss_sp = (void *)stack, .ss_size = STACK, .ss_flags = flags };
	CHECK(sigaltstack(&alternate, NULL) == 0);
}

STEP slot *mapped_stack(void)
{
	slot *stack = map(2 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	stack[WORDS] = decoy(live(32));
	return stack;
}

STEP void hold(slot *place)
{
	*place = root(live(48));
}

STEP void leave_dead_decoy(void)
{
	slot frame[6144]; /* its low end is beyond the reach of scrub() */
	frame[0] = decoy(leak(48));
	__asm__ volatile("" ::"r"(frame) : "memory");
}

STEP void interrupted(void)
{
	slot held;
	hold(&held);
	scrub();
	CHECK(raise(SIGUSR1) == 0);
	free(held);
}

static void handler(int number)
{
	slot held;

	(void)number;
	hold(&held);
	if (nesting-- > 0) {
		if (second_stack)
			use_stack(second_stack, 0);
		interrupted();
	} else if (gettid() == getpid()) {
		ready();
	} else {
		park();
	}
	free(held);
}

STEP void wait_on(const char *name, slot *stack, int flags)
{
	fact(name, (uintptr_t)gettid(), (uintptr_t)(stack + WORDS));
	use_stack(stack, flags);
	interrupted();
}

static void *plain(void *arg)
{
	leave_dead_decoy();
	wait_on("plain", mapped_stack(), 0);
	return arg;
}

static void *nested(void *arg)
{
	nesting = 2;
	wait_on("nested", mapped_stack(), 0);
	return arg;
}

/* The first handler moves on to a second alternate stack. */
static void *chained(void *arg)
{
	nesting = 1;
	second_stack = mapped_stack();
	wait_on("chained", mapped_stack(), SS_AUTODISARM);
	return arg;
}

/* The alternate stack is a local array, so the interrupted frames lie below the stack pointer. */
static void *inside(void *arg)
{
	slot stack[WORDS + 1];
	hold(&stack[WORDS]);
	wait_on("inside", stack, 0);
	return arg;
}

int main(void)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK | SA_NODEFER };
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	spawn(plain);
	spawn(nested);
	spawn(chained);
	spawn(inside);
	wait_on("main", live(STACK), 0);
	return verdict();
}
