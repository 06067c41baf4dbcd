/* A page of the program's own mapping begins as glibc's header of a mapped chunk does, as pages of
 * a JVM do by chance. It is no block. The real mapped chunks beside it are one live and one leaked.
 */
#include "target.h"

static volatile uint64_t *own;
static slot large;

STEP void setup(void)
{
	large = live(1 << 20);
	leak(2 << 20);
	own = map(32 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	own[512] = 0;
	own[513] = 0x10b0002;
	own[1024] = (uintptr_t)live(48);
	control();
}

int main(void)
{
	setup();
	ready();
	return verdict();
}
