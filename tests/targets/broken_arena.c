/* The main arena is not one piece: the program moves the break itself and keeps roots there, and
 * then a mapping blocks the break, so that the arena goes on in mappings. The argument "foreign"
 * or "blocked" asks for only one of the two; with "never", the break is blocked from the start. */
#include "target.h"

enum {
	FILLER = 60000 /* too small for a mapping of its own */
};
static slot kept[256] __attribute__((used));
static int count;

STEP void grow(int fillers)
{
	for (int i = 0; i < fillers; i++) {
		kept[count++] = live(FILLER);
		leak(48);
	}
}

STEP void move_break(size_t size)
{
	uintptr_t start = (uintptr_t)sbrk((intptr_t)size);
	CHECK(start != UINTPTR_MAX);
	*(slot *)((start + 7) & ~7UL) = live(64);
	*(slot *)((start + size - 8) & ~7UL) = live(80);
	grow(5);
}

STEP void block_break(void)
{
	void *end = (void *)(((uintptr_t)sbrk(0) + 4095) & ~4095UL);
	slot *wall = mmap(end, 4096, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	CHECK(wall == end);
	wall[0] = live(96);
	for (int i = 0; i < 3; i++) {
		grow(20);
		*(slot *)map(4096, PROT_READ | PROT_WRITE, MAP_PRIVATE) = live(96);
	}
	CHECK((void *)sbrk(0) <= end);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	int never = strcmp(mode, "never") == 0;

	if (!never)
		grow(3);
	if (!never && strcmp(mode, "blocked") != 0) {
		move_break(8192);
		move_break(1001);
		move_break(40);
	}
	if (strcmp(mode, "foreign") != 0)
		block_break();
	ready();
	return verdict();
}
