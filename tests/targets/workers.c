/* Usage: workers COUNT [grow]
 * A master loses 40 bytes, touches 16 MiB of shared memory, and forks its workers. Each touches
 * that too, loses 72 bytes and keeps 500 blocks in `sessions`; with `grow`, it then goes on adding.
 */
#include <poll.h>
#include <sys/wait.h>

#include "target.h"

enum {
	SHARED_SIZE = 16 << 20
};

struct session {
	struct session *next;
	char state[2000];
};

struct session *volatile sessions;
char *volatile segment;

STEP void lose(size_t size)
{
	while (set_aside(memset(malloc(size), 1, size), size))
		continue;
}

STEP void remember(int count)
{
	while (count-- > 0) {
		struct session *session = malloc(sizeof *session);

		CHECK(session);
		memset(session, 'x', sizeof *session);
		session->next = sessions;
		sessions = session;
	}
}

STEP void work(int started, int period_ms)
{
	memset(segment, 2, SHARED_SIZE);
	lose(72);
	remember(500);
	scrub();
	close(started);
	while (poll(&(struct pollfd){ .events = POLLIN }, 1, period_ms) <= 0)
		remember(2);
	_exit(0);
}

int main(int argc, char **argv)
{
	int started[2];

	segment =
		mmap(NULL, SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(argc > 1 && segment != MAP_FAILED && pipe(started) == 0);
	memset(segment, 1, SHARED_SIZE);
	lose(40);
	scrub();
	for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
		if (fork() == 0)
			work(started[1], argc > 2 ? 10 : -1);
	close(started[1]);
	CHECK(read(started[0], &sink, 1) == 0);
	SAY("ready\n");
	while (wait(NULL) > 0)
		continue;
	return 0;
}
