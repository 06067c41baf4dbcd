/* Lost rings of one, two and five blocks: every member is pointed to, and every one is a leak,
 * as is a block hanging off a ring. A rooted ring of 300,000 blocks, too deep for a recursive
 * marker, is live even though lost blocks point into it. */
#include "target.h"

static slot *volatile rooted;

STEP slot *lost_ring(int members)
{
	slot *first = leak(48), *last = first;
	while (--members) {
		slot *next = leak(48);
		last[0] = (void *)next;
		next[1] = (void *)last;
		last = next;
	}
	last[0] = (void *)first;
	first[1] = (void *)last;
	return first;
}

STEP void setup(void)
{
	slot *last = rooted = live(16);
	lost_ring(1);
	lost_ring(2)[2] = (void *)rooted;
	lost_ring(5)[2] = leak(64);
	for (int i = 2; i < 300000; i++) {
		CHECK(last[0] = calloc(1, 16));
		last = last[0];
	}
	last[0] = live(16);
	*(slot *)last[0] = (void *)rooted;
}

int main(void)
{
	setup();
	ready();
	return verdict();
}
