/* Only a request in flight, a result that nobody has fetched, or the table of buffers holds a
 * block. With an argument, later requests take the first one's slot in the queue, and nothing shows
 * its block any more. */
#include "target.h"

#include <linux/io_uring.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static struct io_uring_params layout;
static struct io_uring_sqe *requests;
static char *queues;
static int ring;

STEP void *map_ring(size_t size, off_t offset)
{
	void *at = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);

	CHECK(at != MAP_FAILED);
	return at;
}

STEP void submit(uint8_t opcode, int fd, void *data)
{
	_Atomic unsigned *tail = (void *)(queues + layout.sq_off.tail);
	unsigned index = *tail % layout.sq_entries;

	requests[index] = (struct io_uring_sqe){ .opcode = opcode,
						 .fd = fd,
						 .poll_events = fd >= 0 ? POLLIN : 0,
						 .user_data = (uintptr_t)data };
	((unsigned *)(queues + layout.sq_off.array))[index] = index;
	++*tail;
	CHECK(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
}

STEP void prepare(unsigned more)
{
	queues = map_ring(4096, IORING_OFF_SQ_RING);
	requests = map_ring(4096, IORING_OFF_SQES);
	submit(IORING_OP_POLL_ADD, eventfd(0, 0), live(72));
	submit(IORING_OP_NOP, -1, live(88));
	struct iovec buffer = { declare("kernel", calloc(1, 104), 104), 104 };

	CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) == 0);
	while (more-- > 0)
		submit(IORING_OP_NOP, -1, NULL);
	control();
}

int main(int count, char **words)
{
	(void)words;
	ring = (int)syscall(SYS_io_uring_setup, 4, &layout);
	if (ring < 0)
		return puts("skip") < 0;
	prepare(count > 1 ? 4 : 0);
	ready();
	return verdict();
}
