/* io_uring's worker carries a copy of the registers of the thread that made it, so two threads seem
 * to own one cache of free blocks. */
#include "target.h"
#include <sys/syscall.h>

enum {
	IO_URING_SETUP = 425, /* musl has no headers for it */
	SQPOLL = 2,
	BLOCKS = 40
};

STEP void churn(void)
{
	slot blocks[BLOCKS];

	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = malloc(200);
	for (int i = 0; i < BLOCKS; i++)
		free(__atomic_exchange_n(&blocks[i], NULL, __ATOMIC_RELAXED));
	for (int i = 0; i < BLOCKS / 2; i++)
		leak(48);
}

int main(void)
{
	uint32_t parameters[30] = { [2] = SQPOLL };

	skip_unless(syscall(IO_URING_SETUP, 4, parameters) >= 0);
	control();
	churn();
	ready();
	return verdict();
}
