/* A block holds nothing but the ends of two objects, which are the addresses of chunks, as the
 * links of a bin are. They are live. A large chunk comes back from its bin with both pairs of its
 * links, which must not keep the leak before it; nor must those of buffers whose first word has
 * been written. */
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

STEP void write_first_words(void)
{
	static slot buffers[6], between[6] __attribute__((used));

	for (int i = 0; i < 6; i++) {
		leak(312);
		buffers[i] = malloc(2000);
		between[i] = live(56);
	}
	for (int i = 0; i < 6; i++)
		free(buffers[i]);
	for (int i = 0; i < 6; i++)
		*(volatile long *)(buffers[i] = declare("live", malloc(2000), 2000)) = 1;
}

int main(void)
{
	prepare();
	write_first_words();
	ready();
	return verdict();
}
