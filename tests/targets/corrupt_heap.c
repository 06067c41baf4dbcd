/* Damages its heap in the way that the argument names, and prints the address of the damage. */
#include "target.h"

typedef volatile uintptr_t word;

static word *volatile blocks[16];

STEP void allocate(size_t size)
{
	for (int i = 0; i < 16; i++)
		CHECK((blocks[i] = malloc(size)));
}

STEP void release(int index)
{
	free((void *)blocks[index]);
}

STEP void damage(word *at, uintptr_t value)
{
	*at = value;
	fact("damage", (uintptr_t)at, 0);
}

int main(int argc, char **argv)
{
	const uintptr_t text = 0x4141414141414141;

	CHECK(argc == 2);
	control();
	if (strcmp(argv[1], "size") == 0) {
		allocate(200);
		damage(blocks[8] - 1, text);
	} else if (strcmp(argv[1], "zero") == 0) {
		allocate(200);
		damage(blocks[8] - 1, 0);
	} else if (strcmp(argv[1], "top") == 0) {
		allocate(2008);
		damage(blocks[15] + 2008 / sizeof(word), UINTPTR_MAX);
	} else if (strcmp(argv[1], "cache") == 0) {
		allocate(200);
		release(2);
		release(4);
		damage(blocks[4], text);
	} else if (strcmp(argv[1], "forward") == 0 || strcmp(argv[1], "backward") == 0) {
		allocate(2008);
		release(2);
		release(4);
		damage(blocks[4] + (argv[1][0] == 'b'), text);
	} else if (strcmp(argv[1], "twice") == 0) {
		allocate(200);
		release(2);
		blocks[2][1] = 0; /* the mark by which free would notice */
		release(2);
		fact("damage", (uintptr_t)blocks[2], 0);
	} else if (strcmp(argv[1], "arena") == 0) {
		allocate(2008);
		release(2);
		/* A chunk that is alone in the first bin links to the start of the arena's bins. */
		memset((void *)blocks[2][0], 'A', 2048);
	} else {
		CHECK(strcmp(argv[1], "mapped") == 0);
		allocate(1 << 20);
		damage(blocks[8] - 1, text);
	}
	ready();
	_exit(harmed);
}
