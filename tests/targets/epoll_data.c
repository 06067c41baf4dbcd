/* A server gives each connection's address to epoll as its user data, and keeps no other copy.
 * Those connections and their buffers are live: epoll_wait hands them back at the end. The one
 * whose descriptor was closed without a free is a leak, and so is its buffer. */
#include "target.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

struct connection {
	int fd;
	char *buffer;
};
static int poller;

STEP int admit(void *(*allocate)(size_t))
{
	struct connection *connection = allocate(sizeof *connection);
	connection->buffer = strcpy(allocate(200), "request");
	connection->fd = eventfd(1, 0);
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = connection };
	CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, connection->fd, &event) == 0);
	return connection->fd;
}

STEP void setup(void)
{
	poller = epoll_create1(0);
	for (int i = 0; i < 4; i++)
		admit(live);
	close(admit(leak));
	control();
}

STEP void serve(void)
{
	struct epoll_event events[8];
	CHECK(epoll_wait(poller, events, 8, 0) == 4);
	for (int i = 0; i < 4; i++) {
		struct connection *connection = events[i].data.ptr;
		CHECK(!strcmp(connection->buffer, "request"));
		free(connection->buffer);
		free(connection);
	}
}

int main(void)
{
	setup();
	ready();
	serve();
	return verdict();
}
