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
	void (*release)(void *body);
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
		request->release = free;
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

/* What follows has no types to go by: it hangs from `void *`. */
slot nameless;

/* NOLINTNEXTLINE(misc-no-recursion) */
static void *subtree(long number)
{
	if (number >= 1 << 15)
		return NULL;
	void **node = calloc(1, 40 + (size_t)number * 7919 % 23 * 16);

	node[0] = subtree(2 * number);
	node[1] = subtree(2 * number + 1);
	node[2] = strdup("a node's own text");
	return node;
}

STEP void uneven_tree(void)
{
	nameless = subtree(1);
}

STEP void inline_structs(void)
{
	struct row {
		char *name;
		size_t name_size;
		char *payload;
		size_t payload_size, number;
	} *all = nameless = calloc(10000, sizeof *all);

	ROUNDS(10000)
	all[round] = (struct row){ strdup("somebody"), 9, calloc(1, 300), 300, 1 };
}

STEP void chunked_queue(void)
{
	void ***chunks = nameless = calloc(200, sizeof *chunks);

	ROUNDS(200 * 64)
	{
		if (round % 64 == 0)
			chunks[round / 64] = calloc(64, sizeof(void *));
		chunks[round / 64][round % 64] = calloc(1, 300);
	}
}

/* As SQLite's connection and statements, each behind its size. The stack has the last of them. */
STEP void *sized_blocks(void)
{
	void **last = NULL;

	ROUNDS(10001)
	{
		size_t size = round ? 300 : 800;
		size_t *header = calloc(1, size + sizeof size);
		void **block = (void **)(header + 1);

		*header = size;
		if (round == 0) {
			nameless = block;
			continue;
		}
		block[0] = nameless;
		block[1] = last;
		if (last)
			last[2] = block;
		*(void **)nameless = last = block;
	}
	return last;
}

slot ready_events;

/* As nginx's cycle, which its connections and so the list of events lead back to. */
STEP void pooled_server(void)
{
	void **pool = calloc(1, 16384);
	void **server = nameless = pool + 10;
	void **connections = server[2] = calloc(10001, sizeof(void *));
	void ***events = ready_events = calloc(64, sizeof(void *));

	server[1] = pool;
	ROUNDS(10000)
	connections[round] = calloc(1, 300);
	events[0] = calloc(1, 40);
	events[0][1] = server;
}

struct keyed {
	struct keyed *next;
	char *key;
	char *value;
	void *extras[];
};

struct store {
	struct keyed **all;
	struct keyed **expiring;
} * store;

/* Both tables have each key, and many allocators put their entries side by side. */
STEP void shared_keys(void)
{
	store = calloc(1, sizeof *store);
	store->all = calloc(20000, sizeof(void *));
	store->expiring = calloc(20000, sizeof(void *));
	ROUNDS(20000)
	{
		store->all[round] = calloc(1, sizeof(struct keyed));
		store->expiring[round] = calloc(1, sizeof(struct keyed));
		store->all[round]->key = store->expiring[round]->key = calloc(1, 120);
		store->all[round]->value = calloc(1, 248);
	}
}

__thread struct {
	long hits;
	struct entry *entries;
} memo;

STEP void thread_local_cache(void)
{
	ROUNDS(10000)
	push(&memo.entries, "remembered", round);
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
			 { "open_files", open_files },
			 { "uneven_tree", uneven_tree },
			 { "inline_structs", inline_structs },
			 { "chunked_queue", chunked_queue },
			 { "pooled_server", pooled_server },
			 { "shared_keys", shared_keys },
			 { "thread_local_cache", thread_local_cache } };
	volatile uintptr_t statement[1] = { 0 }; /* numbers, so no variable's pointer */
	volatile struct {
		size_t size;
		char *base;
	} arena = { 8 << 20, NULL };

	for (size_t i = 0; argc > 1 && i < sizeof mistakes / sizeof *mistakes; i++)
		if (strcmp(argv[1], mistakes[i].name) == 0)
			mistakes[i].make();
	if (argc > 1 && strcmp(argv[1], "sized_blocks") == 0)
		statement[0] = (uintptr_t)sized_blocks();
	if (argc > 1 && strcmp(argv[1], "local_mapping") == 0)
		arena.base = memset(mmap(NULL, arena.size, PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
				    1, arena.size);
	ready();
	(void)statement[0];
	return verdict();
}
