#include "libimage/pager.h"

#include <stdatomic.h>
#include <string.h>

#include "arch/arch.h"
#include "base/table.h"
#include "base/tile_map.h"

enum {
	WAYS = 4,
	FEWEST_GRAINS = 4,
	MOST_AHEAD = 16, /* pages */
};

/* A longer read is part of a sweep, and would only push out of the cache what is still wanted. */
#define LONGEST_CACHED (4 * RS_PAGE)

/* A place for one page. A reader copies first, and then checks that the version has stayed. */
struct way {
	atomic_uint_least64_t version; /* odd while it is being filled */
	atomic_uint_least64_t end;     /* of its page; 0 if it has none */
};

struct rs_pager {
	struct rs_store *store;
	struct rs_memory present; /* in the tiles below */
	struct rs_tile_map tiles; /* not NULL for those that have a page in the store */
	uint64_t grain;
	uint64_t sets;
	struct way *ways;
	uint8_t *pages; /* one for each way */
	atomic_bool failed;
};

static bool list_tiles(struct rs_pager *pager, const struct rs_memory *memory)
{
	for (size_t i = 0; i < memory->count; i++)
		for (uint64_t at = memory->at[i].range.start;
		     rs_is_stored(memory->at[i]) && at < memory->at[i].range.end;
		     at = rs_tile_end(at))
			if (!rs_tile_map_put(&pager->tiles, at, pager))
				return false;
	return true;
}

static bool list_present(struct rs_pager *pager, const struct rs_memory *memory)
{
	for (size_t i = 0; i < memory->count; i++) {
		struct rs_extent extent = memory->at[i];

		if (extent.content == RS_PRESENT &&
		    (rs_pager_has_tile(pager, extent.range.start) ||
		     rs_pager_has_tile(pager, extent.range.end - 1)) &&
		    !rs_array_push(&pager->present, extent))
			return false;
	}
	return true;
}

struct rs_pager *rs_pager_open(const struct rs_memory *memory, struct rs_store *store,
			       uint64_t cache_size)
{
	struct rs_pager *pager = calloc(1, sizeof *pager);

	if (!pager)
		return NULL;
	pager->store = store;
	pager->grain = rs_min(rs_max(store->grain, RS_PAGE), RS_TILE);
	pager->sets = rs_max(cache_size, FEWEST_GRAINS * pager->grain) / RS_PAGE / WAYS;
	pager->ways = rs_table_allocate(pager->sets * WAYS, sizeof *pager->ways);
	pager->pages = rs_table_allocate(pager->sets * WAYS, RS_PAGE);
	if (pager->ways && pager->pages && list_tiles(pager, memory) && list_present(pager, memory))
		return pager;
	rs_pager_close(pager);
	return NULL;
}

void rs_pager_close(struct rs_pager *pager)
{
	if (!pager)
		return;
	rs_table_free(&pager->ways);
	rs_table_free(&pager->pages);
	rs_tile_map_free(&pager->tiles);
	rs_array_free(&pager->present);
	free(pager);
}

bool rs_pager_has_tile(const struct rs_pager *pager, uint64_t address)
{
	return rs_tile_map_get(&pager->tiles, address) != NULL;
}

bool rs_pager_failed(const struct rs_pager *pager)
{
	return pager->failed;
}

static void read_uncached(struct rs_pager *pager, struct rs_range range, uint8_t *into)
{
	const struct rs_memory *present = &pager->present;
	uint64_t done = range.start;

	for (size_t i = rs_array_search(present, range.start);
	     !pager->failed && i < present->count && present->at[i].range.start < range.end; i++) {
		const struct rs_extent *extent = &present->at[i];
		struct rs_range part = rs_range_overlap(extent->range, range);
		uint8_t *place = into + (part.start - range.start);

		if (extent->bytes) {
			memcpy(place, extent->bytes + (part.start - extent->range.start),
			       rs_range_size(part));
		} else if (!pager->store->read(pager->store, part.start, place,
					       rs_range_size(part))) {
			pager->failed = true;
			break;
		}
		memset(into + (done - range.start), 0, part.start - done);
		done = part.end;
	}
	memset(into + (done - range.start), 0, range.end - done);
}

/* By the golden ratio, which spreads a run of pages evenly. */
static inline size_t first_way(const struct rs_pager *pager, uint64_t page)
{
	return ((page / RS_PAGE * UINT64_C(0x9e3779b97f4a7c15) >> 32) * pager->sets >> 32) * WAYS;
}

/* Within one page. False if that is not in the cache; `into` may have changed even so. */
static inline bool read_cached(const struct rs_pager *pager, uint64_t address, void *into,
			       size_t length)
{
	uint64_t end = rs_align_down(address, RS_PAGE) + RS_PAGE;
	size_t first = first_way(pager, end - RS_PAGE);
	size_t index = first;

	/* Which way has it is as good as random, so no branch asks. */
#pragma GCC unroll 4
	for (size_t i = 1; i < WAYS; i++)
		index |= i * (atomic_load_explicit(&pager->ways[first + i].end,
						   memory_order_relaxed) == end);
	struct way *way = &pager->ways[index];
	uint64_t version = atomic_load_explicit(&way->version, memory_order_acquire);

	if (version % 2 != 0 || atomic_load_explicit(&way->end, memory_order_relaxed) != end)
		return false;
	memcpy(into, pager->pages + index * RS_PAGE + address % RS_PAGE, length);
	atomic_thread_fence(memory_order_acquire);
	return atomic_load_explicit(&way->version, memory_order_relaxed) == version;
}

static bool is_cached(const struct rs_pager *pager, uint64_t page)
{
	uint8_t none;

	return read_cached(pager, page, &none, 0);
}

/* The ways of a set take turns. If another thread is filling ours, the page is just not kept. */
static void keep(struct rs_pager *pager, uint64_t page, const uint8_t *bytes)
{
	struct way *set = &pager->ways[first_way(pager, page)];
	struct way *way = set;

	for (size_t i = 0; i < WAYS; i++) {
		if (set[i].end == page + RS_PAGE)
			return;
		way = set[i].version < way->version ? &set[i] : way;
	}
	uint64_t version = way->version & ~UINT64_C(1);

	if (!atomic_compare_exchange_strong(&way->version, &version, version + 1))
		return;
	atomic_thread_fence(memory_order_release);
	atomic_store_explicit(&way->end, page + RS_PAGE, memory_order_relaxed);
	memcpy(pager->pages + (size_t)(way - pager->ways) * RS_PAGE, bytes, RS_PAGE);
	atomic_store_explicit(&way->version, version + 2, memory_order_release);
}

/* A reader that has come through a run of pages will likely go on about as far. */
static struct rs_range worth_reading(const struct rs_pager *pager, uint64_t page)
{
	uint64_t start = rs_align_down(page, pager->grain);
	uint64_t run = 0;

	while (run < MOST_AHEAD && is_cached(pager, page - (run + 1) * RS_PAGE))
		run++;
	return (struct rs_range){ start, rs_min(rs_max(start + pager->grain, page + run * RS_PAGE),
						rs_tile_end(page)) };
}

__attribute__((noinline)) static void read_missed(struct rs_pager *pager, uint64_t address,
						  void *into, size_t length)
{
	_Alignas(RS_CACHE_LINE) uint8_t few[MOST_AHEAD * RS_PAGE];
	struct rs_range range = worth_reading(pager, rs_align_down(address, RS_PAGE));
	RS_AUTO_FREE uint8_t *many =
		rs_range_size(range) > sizeof few ? malloc(rs_range_size(range)) : NULL;
	uint8_t *bytes = many ? many : few;

	if (!many && rs_range_size(range) > sizeof few) {
		read_uncached(pager, (struct rs_range){ address, address + length }, into);
		return;
	}
	read_uncached(pager, range, bytes);
	for (uint64_t page = range.start; page < range.end; page += RS_PAGE)
		keep(pager, page, bytes + (page - range.start));
	memcpy(into, bytes + (address - range.start), length);
}

void rs_pager_read(struct rs_pager *pager, uint64_t address, void *into, size_t length)
{
	if (length > LONGEST_CACHED && length >= pager->grain) {
		read_uncached(pager, (struct rs_range){ address, address + length }, into);
		return;
	}
	for (size_t done = 0, size; done < length; done += size) {
		size = rs_min(length - done, RS_PAGE - (address + done) % RS_PAGE);
		if (!read_cached(pager, address + done, (uint8_t *)into + done, size))
			read_missed(pager, address + done, (uint8_t *)into + done, size);
	}
}

uint64_t rs_pager_word(struct rs_pager *pager, uint64_t address)
{
	uint64_t word;

	if (address < UINT64_MAX - RS_PAGE && read_cached(pager, address, &word, sizeof word))
		return word;
	if (!rs_pager_has_tile(pager, address))
		return 0;
	read_missed(pager, address, &word, sizeof word);
	return word;
}
