/* For the page: memory that piles up twelve members below its variable, variables whose long names
 * differ only in the middle, and leaks that have no type. */
#include "target.h"

enum {
	ENTRIES = 2000,
	POOL_SIZE = 6 << 20
};

struct entry {
	struct entry *next;
	char note[4000];
};

struct level0 {
	struct entry *entries;
};

#define LEVEL(number, below)                                         \
	struct level##number {                                       \
		struct level##below *way_down_from_level_##number;   \
	};                                                           \
	static struct level##number *make##number(void)              \
	{                                                            \
		struct level##number *level = filled(sizeof *level); \
                                                                     \
		level->way_down_from_level_##number = make##below(); \
		return level;                                        \
	}

struct level11 *volatile registry;
char *volatile connection_pool_of_the_eastern_region_pending_replies;
char *volatile connection_pool_of_the_western_region_pending_replies;

STEP void *filled(size_t size)
{
	void *block = calloc(1, size);

	CHECK(block);
	return memset(block, 1, size);
}

static struct level0 *make0(void)
{
	struct level0 *level = calloc(1, sizeof *level);

	CHECK(level);
	for (size_t i = 0; i < ENTRIES; i++) {
		struct entry *entry = filled(sizeof *entry);

		snprintf(entry->note, sizeof entry->note, "a secret of the customer %zu", i);
		entry->next = level->entries;
		level->entries = entry;
	}
	return level;
}

LEVEL(1, 0)
LEVEL(2, 1)
LEVEL(3, 2)
LEVEL(4, 3)
LEVEL(5, 4)
LEVEL(6, 5)
LEVEL(7, 6)
LEVEL(8, 7)
LEVEL(9, 8)
LEVEL(10, 9)
LEVEL(11, 10)

STEP void lose(void)
{
	__asm__ volatile("" ::"r"(memset(filled(200), 'x', 199)), "r"(filled(328)) : "memory");
}

int main(void)
{
	registry = make11();
	connection_pool_of_the_eastern_region_pending_replies = filled(POOL_SIZE);
	connection_pool_of_the_western_region_pending_replies = filled(POOL_SIZE);
	lose();
	ready();
	return verdict();
}
