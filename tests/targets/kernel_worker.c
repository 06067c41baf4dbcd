/* io_uring's poller is a thread of the kernel's making. It has a copy of its creator's registers:
 * the thread pointer, and here the only address of a block. */
#include "target.h"
#include <linux/io_uring.h>
#include <sys/syscall.h>

STEP long start_poller(void)
{
	struct io_uring_params polled = { .flags = IORING_SETUP_SQPOLL };
	void *block = leak(72);

	SAY("copied 0x%lx\n", (uintptr_t)block);
	return syscall(SYS_io_uring_setup, 4, &polled, block);
}

STEP void fill_cache(void)
{
	slot block = malloc(200);

	free(block);
}

int main(void)
{
	if (start_poller() < 0)
		return puts("skip") < 0;
	fill_cache();
	control();
	ready();
	return verdict();
}
