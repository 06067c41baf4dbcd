/* Without PIE the heap lies at a low address. A safe-linked cache link is then the next chunk's
 * address with only its low bits changed, and can itself look like a chunk. The freed chunks are
 * no blocks, and the heap is sound. */
#include "target.h"

enum {
	BLOCKS = 400000,
	CACHED = 7
};
static slot blocks[BLOCKS];

STEP void setup(void)
{
	control();
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = calloc(1, 24);
	int first = BLOCKS / 2;
	while ((uintptr_t)blocks[first] >> 12 &
	       31) /* so that the mangled link keeps the chunks' spacing */
		first++;
	for (int i = first; i < first + CACHED; i++) {
		free(blocks[i]);
		blocks[i] = NULL;
	}
}

int main(void)
{
	setup();
	ready();
	return verdict();
}
