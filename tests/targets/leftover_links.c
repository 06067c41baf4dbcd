/* A live buffer comes from a chunk that was in a bin, and has not been written yet. It still has
 * glibc's links, which are addresses of chunk headers. A header begins in the last 8 usable bytes
 * of the block before it, and that block is a leak: the program never stored its address. */
#include "target.h"

static slot buffers[2], fences[2];

STEP void setup(void)
{
	slot chunks[2];
	for (int i = 0; i < 2; i++) {
		leak(200);
		chunks[i] = malloc(2000); /* too large for the thread's cache */
		fences[i] = live(40);
	}
	free(chunks[0]);
	free(chunks[1]);
	for (int i = 0; i < 2; i++)
		buffers[i] = declare("live", malloc(2000), 2000);
	control();
}

int main(void)
{
	setup();
	ready();
	for (int i = 0; i < 2; i++) {
		free(memset(buffers[i], 1, 2000));
		free(fences[i]);
	}
	return verdict();
}
