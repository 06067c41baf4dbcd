/* Blocks and a variable whose contents are known. Each fact is a name and an address. */
#include <stdbool.h>

#include "target.h"

enum color {
	RED,
	GREEN,
	BLUE = -3
};

enum mode {
	READS = 1,
	WRITES = 2,
	WAITS = 8
};

struct point {
	short x, y;
};

struct item {
	int id;
	bool open;
	enum color color;
	enum mode mode;
	unsigned level : 3;
	int delta : 6;
	double ratio;
	char label[16];
	const char *note;
	struct point corner;
	long counts[100];
	struct item *next;
	void (*action)(void);
	union {
		int whole;
		float part;
	} either;
};

struct item *volatile items;
long *volatile squares;
slot plain, large;
struct point origin = { 7, -8 };

STEP void act(void)
{
	SAY("acted\n");
}

STEP void build(void *on_stack)
{
	struct item *item = calloc(1, sizeof *item);
	uintptr_t *words = calloc(1, 200);
	void *freed = malloc(5000);

	*item = (struct item){ .id = -42,
			       .open = true,
			       .color = BLUE,
			       .mode = READS | WAITS,
			       .level = 5,
			       .delta = -9,
			       .ratio = 0.1,
			       .label = "secret label",
			       .note = strdup("secret\tnote"),
			       .corner = { 3, -4 },
			       .counts = { 31337, [99] = 99 },
			       .next = item,
			       .action = act };
	items = item;
	squares = calloc(1000, sizeof *squares);
	for (long i = 0; i < 1000; i++)
		squares[i] = i * i;
	words[0] = (uintptr_t)item;
	words[1] = (uintptr_t)&origin;
	words[2] = (uintptr_t)on_stack;
	words[3] = 31337;
	memcpy(&words[4], "secret words\n\033[2J", 18);
	words[7] = *(const uintptr_t *)((uintptr_t)pthread_self() + 0x28);
	plain = words;
	large = calloc(1, 1 << 24);
	SAY("item %p\nsquares %p\n", (void *)item, (void *)squares);
	SAY("plain %p\nlarge %p\n", plain, large);
	SAY("origin %p\nfreed %p\n", (void *)&origin, freed);
	free(freed);
}

int main(void)
{
	struct {
		struct point corner;
		uintptr_t stale;
		unsigned char copy[8];
	} local = { { 5, -6 }, *(const uintptr_t *)((uintptr_t)pthread_self() + 0x28), { 0 } };
	struct item *volatile only_mine = calloc(1, sizeof *only_mine);

	memcpy(local.copy, &local.stale, sizeof local.copy);
	SAY("local %p\nonly_mine %p\n", (void *)&local, (void *)only_mine);
	build(&local);
	ready();
	return verdict();
}
