#include "libimage/needs.h"

#include "base/util.h"

#define LEAST_CACHE (4 * RS_MIB) /* of a streamed image's pages */
#define UNFORESEEN (24 * RS_MIB)

enum {
	UNFORESEEN_SHARE = 8,
	INDEX_SHARE = 16, /* libheap/blocks.h */
	SMALL_BLOCK = 32
};

/* Measured, in bytes. */
static const struct price {
	uint64_t block;
	uint64_t pointer;
} whole_prices[] = { [RS_FOR_LEAKS] = { 1, 0 }, [RS_FOR_GRAPH] = { 44, 6 } },
  streamed_prices[] = { [RS_FOR_LEAKS] = { 8, 4 }, [RS_FOR_GRAPH] = { 44, 6 } };

struct rs_load rs_load_heavy(uint64_t bytes)
{
	return (struct rs_load){ bytes, bytes, bytes / SMALL_BLOCK, bytes / (2 * sizeof bytes) };
}

uint64_t rs_load_needs(struct rs_load load, enum rs_purpose purpose, bool streamed)
{
	uint64_t pages = streamed ? rs_min(load.bytes, LEAST_CACHE) : load.bytes;

	if (purpose == RS_FOR_RECORD)
		return pages;
	struct price price = (streamed ? streamed_prices : whole_prices)[purpose];

	return pages + load.block_bytes / INDEX_SHARE + load.blocks * price.block +
	       load.pointers * price.pointer;
}

uint64_t rs_load_ample(struct rs_load load, enum rs_purpose purpose, bool streamed)
{
	uint64_t needs = rs_load_needs(load, purpose, streamed);

	return needs + needs / UNFORESEEN_SHARE + UNFORESEEN;
}
