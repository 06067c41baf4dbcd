/* A thread keeps addresses only in vector registers, as vectorised copies do: one in each
 * 64-bit lane of ymm0 and of ymm15. All eight are roots and must come back unchanged. */
#include "target.h"

uintptr_t before[8], after[8];

STEP void setup(void)
{
	control();
	for (int i = 0; i < 8; i++)
		before[i] = hide(root(live(48)));
}

static void *worker(void *arg)
{
	setup();
	scrub();
	__asm__ volatile("vbroadcastsd mask(%%rip), %%ymm1\n"
			 "vxorps before(%%rip), %%ymm1, %%ymm0\n"
			 "vxorps before+32(%%rip), %%ymm1, %%ymm15\n" PARK
			 "vxorps %%ymm1, %%ymm0, %%ymm0; vmovups %%ymm0, after(%%rip)\n"
			 "vxorps %%ymm1, %%ymm15, %%ymm15; vmovups %%ymm15, after+32(%%rip)" ::
				 : SCRATCH);
	CHECK(memcmp(before, after, sizeof before) == 0);
	return arg;
}

int main(void)
{
	if (!__builtin_cpu_supports("avx"))
		return puts("skip") < 0;
	spawn(worker);
	ready();
	return verdict();
}
