/* Aligned blocks, in an arena and in mappings of their own, as they are and after realloc. With an
 * argument, all memory is locked, so that untouched pages exist too. */
#include "target.h"
#include <malloc.h>

static slot kept[128] __attribute__((used));
static int count;

STEP void *aligned(size_t alignment, size_t size, size_t new_size)
{
	void *block = NULL;
	CHECK(posix_memalign(&block, alignment, size) == 0);
	CHECK(new_size == size || (block = realloc(block, new_size)));
	/* So that no stale word points to a leak. The middle of a large block stays untouched. */
	return memset(block, 0, new_size < 4096 ? new_size : 64);
}

STEP void pair(size_t alignment, size_t size, size_t new_size)
{
	slot *block = declare("live", aligned(alignment, size, new_size), new_size);
	block[new_size / sizeof *block - 1] = live(48);
	kept[count++] = (void *)block;
	declare("leak", aligned(alignment, size, new_size), new_size);
}

int main(int argc, char **argv)
{
	(void)argv;
	static const size_t alignments[] = { 32, 64, 256, 4096, 8192, 65536, 2 << 20 };

	skip_unless(argc == 1 || (geteuid() == 0 && mlockall(MCL_FUTURE) == 0));
	CHECK(mallopt(M_MMAP_THRESHOLD, 128 << 10));
	for (size_t i = 0; i < sizeof alignments / sizeof *alignments; i++) {
		pair(alignments[i], 200, 200);
		pair(alignments[i], 200, 400);
		pair(alignments[i], 300000, 300000);
		pair(alignments[i], 300000, 5000000);
		pair(alignments[i], 3000000, 200);
	}
	ready();
	return verdict();
}
