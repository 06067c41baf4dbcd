/* random_heap SEED THREADS: threads take turns to allocate, resize and free blocks of one table,
 * then link them at random and root some. Every third thread exits. The facts are the whole graph:
 *   block 0xADDR 0xSIZE
 *   edge 0xFROM 0xWORD   the block at FROM holds WORD; a FROM of 0 is a root
 *   freed 0xADDR         no block starts there */
#include "chance.h"
#include "target.h"
#include <malloc.h>
#include <stdbool.h>

enum {
	BLOCKS = 600,
	ROUNDS = 3,
	ROOTS = 3, /* of each kind in each thread */
	KEYS = 40, /* glibc keeps those from 32 on in a block */
	MOST_THREADS = 8
};

static struct entry {
	uintptr_t hidden; /* 0 if there is no block */
	size_t size;
} table[BLOCKS];
static uint32_t chance, workers;
static _Atomic uint32_t turn;
static pthread_key_t keys[KEYS];
static slot globals[MOST_THREADS][ROOTS];
static __thread slot locals[ROOTS];

static char *block_of(const struct entry *entry)
{
	return entry->hidden ? (char *)(entry->hidden ^ mask) : NULL;
}

static size_t any_size(void)
{
	static const uint32_t limits[] = { 1, 32, 32, 128, 128, 128, 1100, 1100, 9000 };
	if (below(&chance, 60) == 0)
		return below(&chance, below(&chance, 8) ? 400000 : 5000000);
	return below(&chance, limits[below(&chance, sizeof limits / sizeof *limits)]);
}

/* mimalloc does not record where in its slot a block with a greater alignment begins. */
extern int mi_version(void) __attribute__((weak));
#define ALIGNMENTS (mi_version ? 1 : 11)

static void *any_block(size_t size)
{
	void *block = NULL;
	switch (below(&chance, 6)) {
	case 0:
		return calloc(1, size);
	case 1:
		CHECK(posix_memalign(&block, 16UL << below(&chance, ALIGNMENTS), size) == 0);
		return block;
	default:
		return malloc(size);
	}
}

STEP void churn(void)
{
	for (uint32_t steps = below(&chance, 2 * BLOCKS); steps > 0; steps--) {
		struct entry *entry = &table[below(&chance, BLOCKS)];
		void *block = block_of(entry);
		if (block && below(&chance, 3)) {
			entry->hidden = 0;
			free(block);
			continue;
		}
		entry->size = any_size() + (block != NULL);
		CHECK(block = block ? realloc(block, entry->size) : any_block(entry->size));
		entry->hidden = hide(block);
	}
}

/* The last frees, after which nothing is allocated. */
STEP void thin_out(void)
{
	for (int i = 0; i < 20; i++) {
		struct entry *entry = &table[below(&chance, BLOCKS)];
		if (entry->hidden)
			fact("freed", entry->hidden ^ mask, 0);
		free(block_of(entry));
		entry->hidden = 0;
	}
}

/* To the start or the middle of a block from `first` on, or NULL. */
static void *any_pointer(uint32_t first, uint32_t count)
{
	const struct entry *entry = &table[(first + below(&chance, count)) % BLOCKS];
	if (!entry->hidden)
		return NULL;
	return block_of(entry) + (below(&chance, 6) ? 0 : below(&chance, (uint32_t)entry->size));
}

/* Most links stay among eight neighbours, which makes cycles. */
STEP void link_blocks(void)
{
	uint32_t most = 2 + below(&chance, 4);
	for (uint32_t i = 0; i < BLOCKS; i++) {
		slot *block = (slot *)block_of(&table[i]);
		size_t words = table[i].size / sizeof(slot);
		if (!block)
			continue;
		memset((void *)block, 0, malloc_usable_size((void *)block));
		fact("block", (uintptr_t)block, table[i].size);
		for (uint32_t links = words ? below(&chance, most + 1) : 0; links > 0; links--) {
			slot *at = block + (below(&chance, 4) ? below(&chance, (uint32_t)words)
							      : words - 1);
			if (*at)
				continue;
			*at = below(&chance, 8) ? any_pointer(i & ~7U, 8) : any_pointer(0, BLOCKS);
			fact("edge", (uintptr_t)block, (uintptr_t)*at);
		}
	}
}

static void *any_root(bool lasting)
{
	void *pointer = any_pointer(0, BLOCKS);
	if (lasting)
		fact("edge", 0, (uintptr_t)pointer);
	return pointer;
}

static bool stays(uintptr_t self)
{
	return self % 3 != 2;
}

STEP void set_roots(uintptr_t self, slot *on_stack)
{
	slot *mapping = map(3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	for (uint32_t i = 0; i < ROOTS; i++) {
		globals[self][i] = any_root(true);
		mapping[i * 512 + below(&chance, 512)] = any_root(true);
		locals[i] = any_root(stays(self));
		on_stack[i] = any_root(stays(self));
		CHECK(pthread_setspecific(keys[i * (KEYS - 1) / (ROOTS - 1)],
					  any_root(stays(self))) == 0);
	}
}

STEP void await_turn(uintptr_t self, uint32_t round)
{
	while (turn != round * workers + self)
		usleep(200);
}

STEP void take_turns(uintptr_t self, slot *on_stack)
{
	/* The table of the later keys is allocated now, before the last frees. */
	CHECK(pthread_setspecific(keys[KEYS - 1], &turn) == 0);
	for (uint32_t round = 0; round <= ROUNDS + 1; round++, turn++) {
		await_turn(self, round);
		if (round < ROUNDS) {
			churn();
		} else if (round == ROUNDS) {
			thin_out();
		} else {
			if (self == 0)
				link_blocks();
			set_roots(self, on_stack);
		}
	}
}

static void *work(void *self)
{
	slot on_stack[ROOTS] = { 0 };
	take_turns((uintptr_t)self, on_stack);
	if (stays((uintptr_t)self))
		park();
	(void)on_stack[0];
	return NULL;
}

STEP void start_threads(void)
{
	for (int i = 0; i < KEYS; i++)
		CHECK(pthread_key_create(&keys[i], NULL) == 0);
	for (uintptr_t i = 1; i < workers; i++)
		CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
}

STEP void await_threads(void)
{
	for (uintptr_t i = 1; i < workers; i++)
		if (stays(i))
			threads[spawned++] = threads[i];
		else
			CHECK(pthread_join(threads[i], NULL) == 0);
	while (parked < spawned)
		usleep(200);
}

int main(int argc, char **argv)
{
	slot on_stack[ROOTS] = { 0 };
	CHECK(argc == 3);
	chance = seeded((uint32_t)strtoul(argv[1], NULL, 10));
	workers = (uint32_t)strtoul(argv[2], NULL, 10);
	CHECK(workers >= 1 && workers <= MOST_THREADS);
	start_threads();
	take_turns(0, on_stack);
	await_threads();
	ready();
	(void)on_stack[0];
	return verdict();
}
