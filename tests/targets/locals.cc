// Local variables that each keep a known number of blocks, wherever the compiler puts them.
#include <cstdio>
#include <cstdlib>
#include <pthread.h>
#include <unistd.h>

#define STEP __attribute__((noinline))

struct Item {
	Item *next;
	long number;
};

STEP Item *make_items(int count)
{
	Item *items = nullptr;

	while (count-- > 0)
		items = new Item{ items, count };
	return items;
}

STEP void use(Item *items)
{
	if (items->number < 0)
		std::abort();
}

static pthread_barrier_t started;

struct Server {
	long port;
	Item *sessions;

	STEP void wait(Item *parameter)
	{
		pthread_barrier_wait(&started);
		std::puts("ready");
		std::fflush(stdout);
		std::getchar();
		use(sessions);
		use(parameter);
	}
};

// Optimisers keep its members in separate registers.
struct Pair {
	Item *left, *right;
};

static inline __attribute__((always_inline)) void serve(Server &copy)
{
	Item *inlined = make_items(300);

	copy.wait(make_items(200));
	use(inlined);
}

static void *work(void *argument)
{
	Item *backlog = make_items(50);

	pthread_barrier_wait(&started);
	pause();
	use(backlog);
	use(static_cast<Item *>(argument));
	return nullptr;
}

int main(int argc, char **)
{
	Server server = { 80, make_items(600) };
	Pair pair = { make_items(250), make_items(250) };
	pthread_t thread;

	pthread_barrier_init(&started, nullptr, 4);
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, nullptr, work, server.sessions);
	if (argc > 0) {
		Item *in_block = make_items(400);

		serve(server);
		use(in_block);
	}
	use(pair.left);
	use(pair.right);
}
