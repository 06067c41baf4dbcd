/* A coroutine runs on a malloc'd stack, and yields by _setjmp and _longjmp. Only its jmp_buf leads
 * to that stack, and glibc mangles the saved stack pointer with the thread's pointer guard. The
 * stack and the block that it holds are live: the coroutine is resumed at the end. */
#include "target.h"
#include <setjmp.h>

enum {
	STACK = 64 << 10
};
static jmp_buf scheduler, suspended;

static __attribute__((used, noinline)) void coroutine(void)
{
	slot held = strcpy(live(48), "state");
	scrub();
	if (!_setjmp(suspended))
		_longjmp(scheduler, 1);
	CHECK(!strcmp(held, "state"));
	_longjmp(scheduler, 1);
}

STEP void start(void)
{
	char *top = (char *)live(STACK) + STACK;
	__asm__ volatile("mov %0, %%rsp; .irp r,rbx,rbp,r12,r13,r14,r15\nxor %%\\r, %%\\r\n.endr\n"
			 "call coroutine" ::"a"(top)
			 : "memory");
}

int main(void)
{
	if (!_setjmp(scheduler))
		start();
	control();
	ready();
	if (!_setjmp(scheduler))
		_longjmp(suspended, 1);
	return verdict();
}
