/* Frees blocks of many sizes on two threads, so that every kind of cache and bin has some. Each
 * held the only pointer to a leak. */
#include "target.h"

enum {
	EACH = 10
};

STEP void churn(size_t size)
{
	slot *volatile blocks[EACH];
	for (int i = 0; i < EACH; i++) {
		CHECK((blocks[i] = calloc(1, size)));
		blocks[i][4] = leak(24);
	}
	for (int i = 0; i < EACH; i++)
		free((void *)blocks[i]);
}

STEP void churn_all(void)
{
	control();
	for (size_t size = 400000; size >= 40; size = size * 2 / 3)
		churn(size);
}

static void *worker(void *arg)
{
	churn_all();
	park();
	return arg;
}

int main(void)
{
	spawn(worker);
	churn_all();
	ready();
	return verdict();
}
