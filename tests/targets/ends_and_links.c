/* A block holds nothing but the ends of two objects, which are the addresses of chunks, as the
 * links of a bin are. They are live. A large chunk comes back from its bin with both pairs of its
 * links, which must not keep the leak before it. */
#include "target.h"

static slot ends, buffer, fences[2];

STEP void prepare(void)
{
	slot *pair = ends = live(16);

	for (int i = 0; i < 2; i++)
		pair[i] = (char *)live(32) + 32;
	leak(200);
	slot chunk = malloc(3000);

	fences[0] = live(40);
	free(chunk);
	fences[1] = live(9000); /* which sorts it into its bin */
	buffer = declare("live", malloc(3000), 3000);
	CHECK(buffer == chunk);
}

int main(void)
{
	prepare();
	ready();
	return verdict();
}
