// A C++ service whose `order_cache` only grows, among other live data. With PLUGIN this is
// libshop.so, and without it the program. It prints "cache BLOCKS BYTES": what only that variable
// keeps, in usable bytes. It loses one Invoice. With an argument, it also has a vector that is only
// possibly in use.
#include <cstddef>

void open_shop(void);
extern size_t heap_blocks, heap_bytes;

#ifdef PLUGIN
#include <cstdio>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

struct Product {
	virtual ~Product() = default;
	std::string title = std::string(40, 'p');
};

struct Order {
	virtual ~Order() = default;
	std::string address = std::string(70, 'a');
	std::vector<long> amounts = std::vector<long>(12, 7);
	std::shared_ptr<Product> product; // the catalogue keeps it too
};

namespace billing
{
struct Invoice {
	virtual ~Invoice() = default;
	long total[6] = {};
};
} // namespace billing

std::map<int, std::shared_ptr<Product>> catalogue;
std::list<std::string> recent_searches;
std::unordered_map<long, std::unique_ptr<Order>> order_cache;

void open_shop(void)
{
	for (int i = 0; i < 2000; i++) {
		catalogue[i] = std::make_shared<Product>();
		recent_searches.emplace_back(50, 's');
	}
	size_t blocks = heap_blocks;
	size_t bytes = heap_bytes;

	for (long i = 0; i < 20000; i++) {
		order_cache[i] = std::make_unique<Order>();
		order_cache[i]->product = catalogue[(int)(i % 2000)];
	}
	dprintf(1, "cache %#zx %#zx\n", heap_blocks - blocks, heap_bytes - bytes);
	__asm__ volatile("" ::"r"(new billing::Invoice) : "memory");
}
#else
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <vector>

size_t heap_blocks, heap_bytes;

// Zeroed, so that no pointer of a block's former life blurs the truth.
void *operator new(size_t size)
{
	void *block = malloc(size);

	heap_blocks++;
	heap_bytes += malloc_usable_size(block);
	return memset(block, 0, malloc_usable_size(block));
}

void operator delete(void *block) noexcept
{
	heap_blocks -= block != nullptr;
	heap_bytes -= malloc_usable_size(block);
	free(block);
}

void operator delete(void *block, size_t /*size*/) noexcept
{
	operator delete(block);
}

static __attribute__((noinline)) void keep_basket_by_its_middle(void)
{
	static char *volatile middle __attribute__((used));

	middle = reinterpret_cast<char *>(new std::vector<long>(30, 7)) + sizeof(long);
}

static __attribute__((noinline)) void wipe_dead_stack(void)
{
	char dead[32768];

	explicit_bzero(dead, sizeof dead);
}

int main(int argc, char ** /*argv*/)
{
	char byte;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	open_shop();
	if (argc > 1)
		keep_basket_by_its_middle();
	wipe_dead_stack();
	return write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 0;
}
#endif
