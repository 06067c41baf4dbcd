/* Blocks are held only by pointers to their middle, their last byte, or just past an 8-byte
 * count (an empty C++ array); one block has size zero. All are live. A lost zero-size block
 * and a lost block that points into itself are leaks. */
#include "target.h"

static slot list, last_byte, empty_array, nothing;

STEP void setup(void)
{
	for (int i = 0; i < 3; i++) { /* an intrusive list, linked at offset 64 */
		slot *link = (slot *)live(128) + 8;
		*link = list;
		list = (void *)link;
	}
	last_byte = (char *)live(96) + 95;
	empty_array = (char *)live(8) + 8;
	leak(0);
	nothing = live(0);
	slot *lost = leak(64);
	lost[2] = (void *)&lost[4];
	control();
}

int main(void)
{
	setup();
	ready();
	CHECK(list && last_byte && empty_array && nothing);
	return verdict();
}
