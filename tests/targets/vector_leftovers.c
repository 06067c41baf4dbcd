/* A vector register still has the address of a leak when the thread waits in the C library, as it
 * does after memcpy has moved that address. */
#include "target.h"

STEP void setup(void)
{
	static uintptr_t hidden;

	control();
	hidden = hide(leak(48));
	scrub();
	__asm__ volatile("movq %0, %%xmm13; movq %1, %%xmm12; pxor %%xmm12, %%xmm13" ::"m"(hidden),
			 "m"(mask)
			 : "xmm12", "xmm13");
}

int main(void)
{
	setup();
	CHECK(write(1, "ready\n", 6) == 6);
	return read(0, &sink, 1) != 0;
}
