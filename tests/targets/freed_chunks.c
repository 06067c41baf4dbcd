/* Freed chunks still hold pointers: in two threads' tcaches and in fastbins (which look in
 * use, and whose links are masked), in the unsorted bin and in the top chunk. What they point
 * to is leaked, though a dangling pointer reaches some of them. No freed chunk is a leak. */
#include "two_arenas.h"

enum {
	SMALL = 12,
	ALL = SMALL + 2
}; /* seven small chunks fill a tcache bin; the rest go on */
static slot dangling[2], fences[2];

STEP void setup(int thread)
{
	slot *holders[ALL];
	void *lost[ALL];
	for (int i = 0; i < ALL; i++)
		lost[i] = leak(160);
	for (int i = 0; i < ALL; i++) {
		if (i == ALL - 1)
			fences[thread] =
				live(32); /* keeps the first large holder away from the top */
		CHECK(holders[i] = calloc(1, i < SMALL ? 64 : 2048));
		holders[i][5] = lost[i]; /* past the words that free() overwrites */
	}
	dangling[thread] = (void *)holders[3];
	for (int i = 0; i < ALL; i++)
		free((void *)holders[i]);
}

int main(void)
{
	ready_in_two_arenas();
	CHECK(dangling[0] && fences[0]);
	return verdict();
}
