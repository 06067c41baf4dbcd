/* jemalloc_heap SHAPE: a shape of jemalloc's heap, sound or damaged. */
#include "shapes.h"
#include "stepping.h"
#include <link.h>
#include <stdbool.h>

#define IN_CACHE(index) ((int)((index) + 2) << 8)
#define IN_ARENA(index) ((int)((index) + 1) << 20)

enum {
	FANOUT = 1 << 18,
	WIDE_FANOUT = 1 << 15
};

/* Weak, so that the program links without jemalloc. */
extern void *mallocx(size_t size, int flags) __attribute__((weak));
extern size_t xallocx(void *block, size_t size, size_t extra, int flags) __attribute__((weak));
extern void dallocx(void *block, int flags) __attribute__((weak));
extern int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size)
	__attribute__((weak));

static slot first_in_slabs[2];

/* Stands in for get_nprocs in the static build. */
int two_cpus(void);
int two_cpus(void)
{
	return 2;
}

static void *own_malloc(size_t size)
{
	return mallocx(size, 0);
}

static void give_back_free_memory(void)
{
	CHECK(mallctl("thread.tcache.flush", NULL, NULL, NULL, 0) == 0);
	CHECK(mallctl("arena.0.purge", NULL, NULL, NULL, 0) == 0);
}

STEP void resized(void)
{
	for (size_t size = 100 * KIB; size < 10 * MIB; size *= 3) {
		void *block;

		while (set_aside(block = calloc(1, size), size))
			;
		xallocx(block, size / 3, 0, 0);
		measure(declare("leak", block, xallocx(block, size / 2, 0, 0)));
	}
}

/* The used slots of the cache point at what is given out again. */
STEP void stale(void)
{
	for (size_t i = 0; i < MANY; i++)
		kept[i] = calloc(1, i % 64 ? KIB : 16 * KIB);
	discard_all();
	for (size_t i = 0; i < MANY; i++)
		leak(i % 64 ? KIB : 16 * KIB);
}

/* The bins still point into their stacks, whose memory becomes other blocks. */
STEP void cache_off(void)
{
	static __thread slot in_tls;
	bool off = false;

	in_tls = live(64);
	CHECK(mallctl("thread.tcache.enabled", NULL, NULL, &off, sizeof off) == 0);
	for (int i = 0; i < 64; i++)
		leak(4 * KIB);
	CHECK(in_tls);
}

STEP void soil_small_sizes(void *lost)
{
	for (size_t i = 0; i < MANY; i++) {
		size_t words = 1 + i % 200;
		slot *block = kept[i] = malloc(words * sizeof *block);

		while (words > 0)
			block[--words] = lost;
	}
	for (size_t i = 0; i < MANY; i++)
		discard(&kept[i]);
}

/* The profiler makes its records where pointers to a leak were. */
STEP void profiled(void)
{
	bool on = true;

	skip_unless(mallctl("prof.active", &on, &(size_t){ sizeof on }, NULL, 0) == 0);
	on = true;
	soil_small_sizes(leak(48));
	CHECK(mallctl("thread.tcache.flush", NULL, NULL, NULL, 0) == 0);
	CHECK(mallctl("prof.active", NULL, NULL, &on, sizeof on) == 0);
	CHECK(mallctl("prof.reset", NULL, NULL, NULL, 0) == 0);
	CHECK(mallctl("thread.prof.name", NULL, NULL, &(const char *){ "a" }, sizeof(char *)) == 0);
	for (int i = 0; i < 8; i++)
		keep(live(64));
	control();
}

static unsigned create(const char *name)
{
	unsigned index;
	size_t size = sizeof index;

	CHECK(mallctl(name, &index, &size, NULL, 0) == 0);
	return index;
}

STEP void own_arenas(void)
{
	for (int i = 0; i < 3; i++) {
		int flags = IN_ARENA(create("arenas.create")) | IN_CACHE(create("tcache.create"));

		keep(declare("live", memset(mallocx(200, flags), 0, 200), 200));
		declare("leak", mallocx(200, flags), 200);
		void *cached = mallocx(ODD_SIZE, flags);

		fact("freed", (uintptr_t)cached, 0);
		dallocx(cached, flags);
	}
}

STEP void double_free(void)
{
	slot first = malloc(ODD_SIZE);
	slot second = malloc(ODD_SIZE);

	free(first);
	free(second);
	free(first);
}

/* The mappings of metadata begin with their size and a record that belongs to no arena. */
static uintptr_t *next_base(uintptr_t *after)
{
	uintptr_t near = (uintptr_t)kept[0] & -(2 * MIB);

	for (uintptr_t at = after ? (uintptr_t)after + after[0] : near - 64 * MIB;; at += 2 * MIB) {
		uintptr_t *base = (uintptr_t *)at;
		unsigned char resident;

		if (at >= near + 64 * MIB)
			return NULL;
		if (mincore(base, 1, &resident) == 0 && resident && base[0] != 0 &&
		    base[0] % (2 * MIB) == 0 && (base[2] & 0xfff) == 0xfff)
			return base;
	}
}

/* Gives the record of a block's pages, which must begin with the block. */
STEP uintptr_t *record_of(void *block)
{
	keep(block);
	*(slot *)kept[0] = live(64);
	for (uintptr_t *base = next_base(NULL);; base = next_base(base))
		for (uintptr_t *record = base; (uintptr_t)record < base[3]; record += 8)
			if (record[1] == (uintptr_t)kept[0]) {
				fact("damage", (uintptr_t)record, 0);
				return record;
			}
}

STEP void slab_bitmap(void)
{
	record_of(malloc(12 * KIB))[8] = UINTPTR_MAX;
}

STEP void extent_bits(void)
{
	record_of(memalign(4 * KIB, MIB))[0] = 0x4141414141414141;
}

STEP void extent_size(void)
{
	record_of(memalign(4 * KIB, MIB))[2] = 0x4141414141414141;
}

/* As if the class were in another place. */
STEP void other_layout(void)
{
	keep(malloc(1));
	next_base(NULL)[2] ^= 1 << 24;
}

static int find_data(struct dl_phdr_info *module, size_t size, void *data)
{
	uintptr_t *last = data;

	(void)size;
	for (int i = 0; strstr(module->dlpi_name, "jemalloc") && i < module->dlpi_phnum; i++)
		if (module->dlpi_phdr[i].p_type == PT_LOAD)
			last[1] = (last[0] = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr) +
				  module->dlpi_phdr[i].p_memsz;
	return 0;
}

/* The root of a tree of two levels, one of whose leaves lies in `base`; or NULL. */
static uintptr_t **find_root(const uintptr_t *base)
{
	uintptr_t page = (uintptr_t)kept[0] >> 12;
	uintptr_t data[2] = { 0 };

	dl_iterate_phdr(find_data, data);
	for (uintptr_t **at = (uintptr_t **)data[0]; (uintptr_t)at < data[1]; at++)
		if (*at > base && *at <= base + base[0] / sizeof *base - FANOUT &&
		    (*at)[page % FANOUT] >> 48 != 0)
			return at - page / FANOUT;
	return NULL;
}

static uintptr_t *child_of(uintptr_t *link, size_t size, uintptr_t *room_end)
{
	return (uintptr_t *)(*link ? *link : (*link = *room_end -= size));
}

/* Rewrites the tree as a build for addresses of 57 bits has it, in the unused end of a base. */
STEP void wide_tree(void)
{
	static uintptr_t wide_root[WIDE_FANOUT];
	uintptr_t *base = NULL;
	uintptr_t **root = NULL;
	const char *version;

	CHECK(mallctl("version", &version, &(size_t){ sizeof version }, NULL, 0) == 0);
	keep(declare("live", memalign(4 * KIB, MIB), MIB));
	cache_a_block();
	leak(MIB);
	while (!root && (base = next_base(base)))
		root = find_root(base);
	skip_unless(root != NULL); /* it is such a build */
	uintptr_t room_end = (uintptr_t)base + base[0];

	for (uintptr_t top = 0; top < FANOUT; root[top++] = NULL)
		for (uintptr_t i = 0; root[top] && i < FANOUT; i++) {
			uintptr_t page = top * FANOUT + i, entry = root[top][i];

			if (entry == 0)
				continue;
			uintptr_t *node = child_of(&wide_root[page >> 30], 256 * KIB, &room_end);

			node = child_of(&node[page / WIDE_FANOUT % WIDE_FANOUT], 512 * KIB,
					&room_end);
			node[page % WIDE_FANOUT * 2] = entry << 16 >> 22 << 6;
			node[page % WIDE_FANOUT * 2 + 1] = version[2] >= '3'
								   ? entry >> 48 << 5 | entry % 32
								   : entry >> 48 | entry % 2 << 32;
		}
	CHECK(room_end >= base[3]);
	memcpy(root, wide_root, sizeof wide_root);
	explicit_bzero(wide_root, sizeof wide_root);
}

/* A free and a malloc in the cache, fills, flushes, new slabs, and large blocks that are split,
 * grown, shrunk and merged. */
STEP void stepped(void)
{
	/* The first call sets up tables, which takes many steps. */
	mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
	kept[0] = live(8 * KIB);
	((slot *)kept[0])[1] = live(48);
	kept[1] = malloc(8 * KIB);
	ready_to_step();
	discard(&kept[1]);
	for (size_t i = 1; i < 16; i++)
		kept[i] = malloc(i < 12 ? 8 * KIB : (i - 11) * 24 * KIB);
	kept[16] = memalign(64 * KIB, 64 * KIB);
	xallocx(kept[16], 200 * KIB, 0, 0);
	xallocx(kept[16], 40 * KIB, 0, 0);
	for (size_t i = 1; i <= 16; i++)
		discard(&kept[i]);
	mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
	_exit(0);
}

int main(int argc, char **argv)
{
	static const struct shape shapes[] = {
		COMMON_SHAPES,      SHAPE(aligned),      SHAPE(resized),
		SHAPE(stale),       SHAPE(cache_off),    SHAPE(own_arenas),
		SHAPE(double_free), SHAPE(slab_bitmap),  SHAPE(extent_bits),
		SHAPE(extent_size), SHAPE(other_layout), SHAPE(stepped),
		SHAPE(profiled),    SHAPE(wide_tree),    { 0 },
	};

	CHECK(argc == 2 && mallocx);
	/* The loader has pointers to pages that it has unmapped, where a slab may now begin. */
	first_in_slabs[0] = live(48);
	first_in_slabs[1] = live(112);
	return take_shape(shapes, argv[1]);
}
