/* Two threads wait above a function that has no call frame information, as JIT code has none. In
 * "framed TID" it keeps a frame pointer. In "lost TID" rbp holds rubbish, so no walk gets past it.
 * The blocks on both sides of that function are roots in either, and each fact also gives the
 * slot of the older one. */
#include "target.h"

void with_frame_pointer(void (*callee)(void));
void without_frame_pointer(void (*callee)(void));
__asm__(".pushsection .text\n"
	".macro opaque name, base\n"
	".type \\name, @function\n"
	"\\name: push %rbp; mov \\base, %rbp; call *%rdi; pop %rbp; ret\n"
	".size \\name, . - \\name\n"
	".endm\n"
	"opaque with_frame_pointer, %rsp\n"
	"opaque without_frame_pointer, $3\n"
	".popsection");

static void above(void)
{
	slot held = root(live(48));
	park();
	free(held);
}

STEP void below(const char *name, void (*opaque)(void (*)(void)))
{
	slot held = root(live(48));
	fact(name, (uintptr_t)gettid(), (uintptr_t)&held);
	scrub();
	opaque(above);
	free(held);
}

static void *framed(void *arg)
{
	below("framed", with_frame_pointer);
	return arg;
}

static void *lost(void *arg)
{
	below("lost", without_frame_pointer);
	return arg;
}

int main(void)
{
	spawn(framed);
	spawn(lost);
	ready();
	return verdict();
}
