/* A thread keeps two addresses only in the red zone, at 8 and at 128 bytes below its stack
 * pointer, as a leaf function may. Both are roots of that thread and must survive the scan. */
#include "target.h"

uintptr_t held[2];

STEP void setup(void)
{
	control();
	held[0] = hide(root(live(48)));
	held[1] = hide(root(live(64)));
}

static void *worker(void *arg)
{
	setup();
	uintptr_t near = held[0], far = held[1];
	scrub();
	__asm__ volatile(
		"mov held(%%rip), %%rax; xor mask(%%rip), %%rax; mov %%rax, -8(%%rsp)\n"
		"mov held+8(%%rip), %%rax; xor mask(%%rip), %%rax; mov %%rax, -128(%%rsp)\n"
		"xor %%eax, %%eax\n" PARK
		"mov -8(%%rsp), %%rax; xor mask(%%rip), %%rax; mov %%rax, held(%%rip)\n"
		"mov -128(%%rsp), %%rax; xor mask(%%rip), %%rax; mov %%rax, held+8(%%rip)" ::
			: SCRATCH);
	CHECK(held[0] == near && held[1] == far);
	return arg;
}

int main(void)
{
	spawn(worker);
	ready();
	return verdict();
}
