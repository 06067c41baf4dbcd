/* glibc points at a chunk by its header, which overlaps the last 8 bytes of the block before.
 * Lost blocks precede the top chunk and chunks in a fastbin and in small, large and unsorted
 * bins, in two arenas: all are leaks. A block the program holds by its last 8 bytes is live. */
#include "two_arenas.h"

static slot tails[2], fences[2][5];

STEP void *after_leak(size_t size, slot *fence)
{
	leak(200); /* 16n + 8, so that the overlap is part of the size requested */
	slot chunk = calloc(1, size);
	*fence = live(32);
	return chunk;
}

STEP void setup(int thread)
{
	slot *fence = fences[thread], fill[14];
	for (int i = 0; i < 14; i++)
		fill[i] = calloc(1, i < 7 ? 64 : 256);
	tails[thread] = (char *)live(200) + 192;
	void *fast = after_leak(64, fence++), *small = after_leak(256, fence++);
	void *large = after_leak(2048, fence++), *unsorted = after_leak(4096, fence++);
	for (int i = 0; i < 14; i++) /* with the tcache full, these sizes go to the arena */
		free(fill[i]);
	free(small);
	free(large);
	leak(8200); /* sorts those two into their bins, and ends where the top chunk begins */
	free(unsorted);
	free(fast);
}

int main(void)
{
	ready_in_two_arenas();
	CHECK(tails[0] && tails[1]);
	return verdict();
}
