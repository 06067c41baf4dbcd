/* A runtime's own memory holds the only pointers to malloc blocks: a private mapping, a
 * shared one, and one made read-only after it was filled. All three blocks are live.
 * A block whose only holder has been unmapped is a leak. */
#include "target.h"

enum {
	SIZE = 64 << 10
};
static slot *regions[3];

STEP slot *holding(int flags, void *block)
{
	slot *region = map(SIZE, PROT_READ | PROT_WRITE, flags);
	region[5000] = block;
	return region;
}

STEP void setup(void)
{
	regions[0] = holding(MAP_PRIVATE, live(48));
	regions[1] = holding(MAP_SHARED, live(64));
	regions[2] = holding(MAP_PRIVATE, live(80));
	CHECK(mprotect((void *)regions[2], SIZE, PROT_READ) == 0);
	CHECK(munmap((void *)holding(MAP_PRIVATE, leak(96)), SIZE) == 0);
	control();
}

int main(void)
{
	setup();
	ready();
	CHECK(regions[0][5000] && regions[1][5000] && regions[2][5000]);
	return verdict();
}
