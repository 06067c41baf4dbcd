/* Two threads wait in io_uring_enter for a completion that never comes. The main one submitted in
 * the same call. Each prints what a call returns, and then waits again without submitting. */
#include "target.h"
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/syscall.h>

static int ring;

static void *wait_in_ring(void *submitting)
{
	for (int count = submitting != NULL;; count = 0) {
		parked++;
		long result = syscall(SYS_io_uring_enter, ring, count, 1, IORING_ENTER_GETEVENTS,
				      NULL, 0);

		SAY("submitted %d, returned %ld\n", count, result);
	}
	return NULL;
}

static void *end_with_stdin(void *arg)
{
	while (parked < 2)
		usleep(1000);
	ready();
	_exit(harmed != 0);
	return arg;
}

int main(void)
{
	struct io_uring_params layout = { 0 };
	int ends[2];

	ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	skip_unless(ring >= 0);
	char *queue =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	CHECK(queue != MAP_FAILED && entry != MAP_FAILED && pipe(ends) == 0);
	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_POLL_ADD,
					.fd = ends[0],
					.poll_events = POLLIN };
	spawn(wait_in_ring);
	CHECK(pthread_create(&threads[1], NULL, end_with_stdin, NULL) == 0);
	++*(_Atomic unsigned *)(queue + layout.sq_off.tail);
	wait_in_ring(&ring);
}
