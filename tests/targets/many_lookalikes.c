/* Pages that begin as glibc's mapped chunks do: one that reaches over real chunks, one of a leaked
 * chunk's very size, one inside a real chunk, and a crowd. None is a block. */
#include "target.h"

enum {
	PAGE = 4096,
	CROWD = 200,
	SIZE = 1 << 20
};

static slot large;

STEP void imitate(char *page, size_t size)
{
	((volatile uint64_t *)page)[0] = 0;
	((volatile uint64_t *)page)[1] = size | 2;
}

STEP void prepare(void)
{
	char *chunk = large = live(SIZE);

	leak(SIZE);
	large = (imitate(chunk - 16 + 8 * PAGE, 16 * PAGE), chunk);

	char *own = map(8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE);

	for (size_t i = 1; i <= CROWD; i++)
		imitate(own + 3 * i * PAGE, (1 + i % 7) * PAGE);
	imitate(own + (4 << 20), SIZE + PAGE);
	imitate(own + (7 << 20), 2 * SIZE + 8 * PAGE);
	((slot *)own)[5] = live(48);
	control();
}

int main(void)
{
	prepare();
	ready();
	return verdict();
}
