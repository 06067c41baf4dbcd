/* A thread blocked in a system call keeps nine addresses only in general registers: all six
 * callee-saved ones (rbp included) and r8 to r10. Each is a root and must come back unchanged. */
#include "target.h"

#define EACH ".irp r,rbx,rbp,r12,r13,r14,r15,r8,r9,r10\n"
uintptr_t before[9], after[9];

STEP void setup(void)
{
	control();
	for (int i = 0; i < 9; i++)
		before[i] = hide(root(live(48)));
}

static void *worker(void *arg)
{
	(void)arg;
	setup();
	scrub();
	__asm__ volatile("push %%rbp; lea before(%%rip), %%rsi\n" EACH
			 "lodsq; mov %%rax, %%\\r; xor mask(%%rip), %%\\r\n.endr\n" PARK
			 "lea after(%%rip), %%rdi\n" EACH
			 "mov %%\\r, %%rax; xor mask(%%rip), %%rax; stosq\n.endr\n"
			 "pop %%rbp" ::
				 : SCRATCH, "rbx", "r12", "r13", "r14", "r15");
	CHECK(memcmp(before, after, sizeof before) == 0);
	return NULL;
}

int main(void)
{
	spawn(worker);
	ready();
	return verdict();
}
