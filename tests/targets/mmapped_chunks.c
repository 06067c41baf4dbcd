/* Large blocks get mappings of their own, which no arena lists and which the kernel merges
 * with each other and with the program's own mapping. Each is a separate block: the lost ones
 * and what they point to are leaks; what the kept ones and the plain mapping point to is live. */
#include "target.h"

enum {
	SIZE = 3 << 19,
	LAST = SIZE / sizeof(void *) - 1
};
static slot *volatile kept[2], *volatile plain;

STEP void setup(void)
{
	((slot *)leak(SIZE))[LAST] = leak(48);
	kept[0] = live(SIZE);
	kept[0][LAST] = live(64);
	slot *lost = leak(SIZE);
	plain = map(SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	plain[LAST] = live(80);
	lost[0] = leak(SIZE);
	kept[1] = live(SIZE);
	control();
}

int main(void)
{
	setup();
	ready();
	return verdict();
}
