/* Beside a large table that stays as it is, one thing grows at each line on stdin. */
#include <sys/stat.h>

#include "target.h"

enum {
	ROWS = 5000,
	CONNECTIONS = 8,
	BATCH = 200
};

struct row {
	char text[200];
};

struct subscriber {
	long id;
	char *payload;
};

struct message {
	struct message *next;
	char text[400];
};

struct connection {
	long id;
	struct message *pending;
};

struct server {
	struct row **rows;
	struct {
		size_t count;
		struct subscriber **subscribers;
	} bus;
	struct connection **connections;
	size_t log_size;
	char *log;
} *volatile server;

slot fences[BATCH];

static void *filled(size_t size)
{
	return memset(malloc(size), 1, size);
}

STEP void start(void)
{
	server = calloc(1, sizeof *server);
	server->rows = calloc(ROWS, sizeof(void *));
	for (int i = 0; i < ROWS; i++)
		server->rows[i] = filled(sizeof(struct row));
	server->connections = calloc(CONNECTIONS, sizeof(void *));
	for (int i = 0; i < CONNECTIONS; i++)
		server->connections[i] = calloc(1, sizeof(struct connection));
}

/* The array moves each time. */
STEP void subscribe(void)
{
	size_t count = server->bus.count;
	struct subscriber **all = calloc(count + BATCH, sizeof(void *));

	for (size_t i = 0; i < count + BATCH; i++) {
		all[i] = i < count ? server->bus.subscribers[i] : calloc(1, sizeof **all);
		if (i >= count)
			all[i]->payload = filled(1000);
	}
	free(server->bus.subscribers);
	server->bus.subscribers = all;
	server->bus.count += BATCH;
}

STEP void enqueue(void)
{
	for (int i = 0; i < BATCH; i++) {
		struct connection *connection = server->connections[i % CONNECTIONS];
		struct message *message = calloc(1, sizeof *message);

		message->next = connection->pending;
		connection->pending = message;
	}
}

STEP void extend_log(void)
{
	server->log_size += 50000;
	server->log = memset(realloc(server->log, server->log_size), 1, server->log_size);
}

STEP void lose_structures(void)
{
	for (int i = 0; i < BATCH; i++)
		*(slot *)calloc(1, 40 + 16 * (size_t)(i % 5)) = calloc(1, 1000);
}

static void *use_stack(void *result)
{
	volatile char used[200000];

	for (size_t i = 0; i < sizeof used; i += 512)
		used[i] = 1;
	return result;
}

static int thread_count(void)
{
	struct stat tasks;

	CHECK(stat("/proc/self/task", &tasks) == 0);
	return (int)tasks.st_nlink - 2;
}

STEP void forget_threads(void)
{
	for (int i = 0; i < BATCH / 10; i++)
		CHECK(pthread_create(&(pthread_t){ 0 }, NULL, use_stack, NULL) == 0);
	while (thread_count() > 1)
		usleep(1000);
}

STEP void lose_mappings(void)
{
	for (int i = 0; i < BATCH / 10; i++) {
		char *pages = mmap(NULL, 256 << 10, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		CHECK(pages != MAP_FAILED && munmap(memset(pages, 1, 256 << 10), 64 << 10) == 0);
	}
}

STEP void free_below_a_block(void)
{
	for (int i = 0; i < BATCH; i++)
		fences[i] = filled(60000);
	for (int i = 0; i < BATCH - 1; i++) {
		free(fences[i]);
		fences[i] = NULL;
	}
}

int main(void)
{
	static void (*const steps[128])(
		void) = { ['s'] = subscribe,         ['q'] = enqueue,        ['r'] = extend_log,
			  ['l'] = lose_structures,   ['t'] = forget_threads, ['m'] = lose_mappings,
			  ['f'] = free_below_a_block };
	char order[2];

	start();
	for (;;) {
		scrub();
		CHECK(write(1, "ready\n", 6) == 6);
		if (read(0, order, sizeof order) <= 0)
			return verdict();
		steps[order[0] & 127]();
	}
}
