/* main calls outer, keeper, saver and shop::Cart::add(int), which waits. "outer 0xSLOT 0xVALUE" and
 * "inner 0xSLOT 0xVALUE" are locals of the first and the last. "kept 0xVALUE" is what keeper has in
 * rbx, which saver pushes, and "unsaved 0xVALUE" what it has in r15, which nothing touches. */
#include "target.h"

uintptr_t hidden[2];

STEP void hold(const char *name, slot *place)
{
	*place = root(live(48));
	fact(name, (uintptr_t)place, (uintptr_t)*place);
}

STEP uintptr_t hidden_root(const char *name)
{
	void *block = root(live(48));
	fact(name, (uintptr_t)block, 0);
	return hide(block);
}

/* Named as a C++ compiler would, so that the tests need none. */
STEP void add(void) __asm__("_ZN4shop4Cart3addEi");
STEP void add(void)
{
	slot held;
	hold("inner", &held);
	ready();
	free(held);
}

STEP void saver(void)
{
	__asm__ volatile("xor %%ebx, %%ebx" ::: "rbx", "cc");
	add();
	__asm__ volatile(""); /* no tail call */
}

STEP void keeper(void)
{
	register uintptr_t kept __asm__("rbx") = hidden[0] ^ mask;
	register uintptr_t unsaved __asm__("r15") = hidden[1] ^ mask;
	__asm__ volatile("" : "+r"(kept), "+r"(unsaved));
	saver();
	__asm__ volatile("" : "+r"(kept), "+r"(unsaved));
}

STEP void outer(void)
{
	slot held;
	hold("outer", &held);
	hidden[0] = hidden_root("kept");
	hidden[1] = hidden_root("unsaved");
	scrub();
	keeper();
	free(held);
}

int main(void)
{
	outer();
	return verdict();
}
