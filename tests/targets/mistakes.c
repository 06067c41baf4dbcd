/* Makes the mistake that its argument names, for the findings of `rootscan heap`. */
#include "target.h"

#define ROUNDS(count) for (long round = 0; round < (count); round++)

struct entry {
	struct entry *next, *previous;
	char line[200];
};

struct shard {
	struct entry *first;
};

struct service {
	struct shard *shards[64];
	struct entry *log;
	char *table;
} * service;

struct request {
	long number;
	char *path;
	char *token; /* or NULL */
	char *body;
};

static void push(struct entry **list, const char *line, long number)
{
	struct entry *entry = calloc(1, sizeof *entry);

	snprintf(entry->line, sizeof entry->line, "%s %ld", line, number);
	entry->next = *list;
	if (entry->next)
		entry->next->previous = entry;
	*list = entry;
}

STEP void two_piles(void)
{
	service = calloc(1, sizeof *service);
	service->table = calloc(1, 256 << 20);
	ROUNDS(64)
	service->shards[round] = calloc(1, sizeof(struct shard));
	ROUNDS(32000)
	push(&service->shards[round % 64]->first, "session of user", round);
	ROUNDS(10000)
	push(&service->log, "\033[2J\n  1. logged in at", round);
}

STEP void error_path(void)
{
	ROUNDS(3000)
	{
		struct request *volatile request = calloc(1, sizeof *request);
		size_t size = 100 + (size_t)round * 7919 % 3000;

		CHECK(asprintf(&request->path, "/api/v1/orders/%ld", round) > 0);
		request->token = round % 3 ? strdup("Bearer expired") : NULL;
		request->body = memset(malloc(size), 0x81, size);
	}
}

STEP void three_leaks(void)
{
	ROUNDS(2000)
	{
		size_t size = 200 + (size_t)round * 7919 % 3000;
		char **volatile with_tail = memset(malloc(size), 0x81, size);
		slot buffer = memset(malloc(4096), 0x81, 4096);
		slot record = memset(malloc(500), 0x81, 500);

		*with_tail = strdup("attachment");
		(void)buffer, (void)record;
	}
}

STEP void lost_list(void)
{
	struct entry *list = NULL;

	ROUNDS(20000)
	push(&list, "queued job", round);
}

STEP void open_files(void)
{
	ROUNDS(500)
	fputs("a line", fopen("/dev/null", "w"));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*make)(void);
	} mistakes[] = { { "two_piles", two_piles },
			 { "error_path", error_path },
			 { "three_leaks", three_leaks },
			 { "lost_list", lost_list },
			 { "open_files", open_files } };

	for (size_t i = 0; argc > 1 && i < sizeof mistakes / sizeof *mistakes; i++)
		if (strcmp(argv[1], mistakes[i].name) == 0)
			mistakes[i].make();
	ready();
	return verdict();
}
