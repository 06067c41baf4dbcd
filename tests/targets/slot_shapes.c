/* Blocks of every class and alignment, for musl. Its TLS is large, so musl's loader allocates it,
 * just before blocks that hold the only pointers to others. The argument asks for more:
 *   orphan   the first thread ends
 *   overflow, underflow, group, areas   something is overwritten; "damage 0xADDR 0xSPAN" says where
 * "spare 0xADDR" is a lost block in space that the loader gave away. */
#include "target.h"
#include <malloc.h>

extern char end[];
static slot kept[512];
static size_t count;
static __thread slot in_tls[40];

STEP void keep_and_lose(size_t alignment, size_t size)
{
	for (int i = 0; i < 3; i++) {
		slot *block = memalign(alignment, size);
		/* Small numbers side by side, as in .eh_frame, may spell so round an address. */
		int lost = i > 0 && (uintptr_t)block % (16 << 20) != 0;

		declare(lost ? "leak" : "live", (void *)block, size);
		memset((void *)block, 0, size);
		if (size >= sizeof(slot))
			block[size / sizeof(slot) - 1] = lost ? leak(24) : live(24);
		if (!lost)
			kept[count++] = (void *)block;
		if ((uintptr_t)block / 4096 == (uintptr_t)end / 4096 && lost)
			fact("spare", (uintptr_t)block, 0);
	}
}

STEP void fill(void)
{
	for (size_t size = 0; size < 300000; size += 1 + size / 12)
		keep_and_lose(16, size);
	for (size_t alignment = 32; alignment <= 64 << 20; alignment *= 2)
		keep_and_lose(alignment, 100);
}

/* A dangling pointer leads to a free slot, which still points to a block. */
STEP void lose_through_a_free_slot(void)
{
	kept[count++] = live(64);
	slot *freed = kept[count++] = calloc(1, 64);
	freed[5] = leak(160);
	free((void *)freed);
}

STEP void damage(const char *kind)
{
	char *volatile small = kept[count++] = calloc(1, 20);
	uintptr_t large = (uintptr_t)(kept[count++] = malloc(1 << 20));
	volatile uintptr_t *group = (uintptr_t *)(large & -4096UL);
	volatile uintptr_t *area = (uintptr_t *)(*group & -4096UL);

	if (strcmp(kind, "group") == 0) {
		*group = 0x4141414141414141;
		fact("damage", (uintptr_t)group, 0);
	} else if (strcmp(kind, "areas") == 0) {
		while ((uintptr_t)area == (*group & -4096UL))
			group = (uintptr_t *)((uintptr_t)(kept[count++] = malloc(1 << 20)) &
					      -4096UL);
		area[1] = (uintptr_t)area;
		fact("damage", (uintptr_t)&area[1], 0);
	} else {
		small[strcmp(kind, "overflow") == 0 ? 20 : -1] = 'A';
		fact("damage", (uintptr_t)small - 16, 16);
	}
}

static void *survivor(void *arg)
{
	await_state(getpid(), 'Z');
	ready();
	_exit(arg != NULL);
}

STEP void fill_tls(void)
{
	in_tls[0] = live(32);
	in_tls[39] = live(32);
}

int main(int argc, char **argv)
{
	fill();
	if (argc > 1 && strcmp(argv[1], "orphan") == 0) {
		scrub();
		CHECK(pthread_create(&threads[0], NULL, survivor, NULL) == 0);
		pthread_exit(NULL);
	}
	fill_tls();
	if (argc > 1)
		damage(argv[1]);
	lose_through_a_free_slot();
	ready();
	return verdict();
}
