/* Heaps whose analysis takes very different shares of their size: bulk SHAPE COUNT SIZE.
 *   chain      blocks that each point to the one before
 *   leaves     blocks without pointers, in one array
 *   dense      blocks full of pointers to earlier ones
 *   text       blocks full of letters
 *   untouched  blocks that were never written
 *   mappings   no blocks, but one page in each of many mappings
 * Without arguments, it has only the usual leak. */
#include "target.h"

static slot *volatile kept;

STEP void *make(const char *shape, size_t index, size_t size)
{
	if (strcmp(shape, "mappings") == 0) {
		char *pages = map(size, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);

		CHECK(mprotect(pages, 4096, PROT_READ | PROT_WRITE) == 0);
		return memset(pages, 'x', 4096);
	}
	slot *block = malloc(size);

	CHECK(block);
	if (strcmp(shape, "text") == 0)
		memset((void *)block, 'x', size);
	for (size_t i = 0; strcmp(shape, "dense") == 0 && i < size / sizeof *block; i++)
		block[i] = index ? kept[(size_t)random() % index] : NULL;
	return (void *)block;
}

STEP void setup(const char *shape, size_t count, size_t size)
{
	int chained = strcmp(shape, "chain") == 0;

	CHECK(kept = calloc(chained ? 1 : count, sizeof *kept));
	for (size_t i = 0; i < count; i++) {
		slot *block = make(shape, i, size);

		if (chained)
			block[0] = kept[0];
		kept[chained ? 0 : i] = (void *)block;
	}
}

int main(int count, char **words)
{
	if (count == 4)
		setup(words[1], strtoul(words[2], NULL, 0), strtoul(words[3], NULL, 0));
	control();
	ready();
	return verdict();
}
