#include "libimage/needs.h"

#include "base/util.h"

#define LEAST_CACHE (4 * RS_MIB) /* of a streamed image's pages */
#define UNFORESEEN (24 * RS_MIB)

enum {
	UNFORESEEN_SHARE = 8,
	INDEX_SHARE = 16, /* libheap/blocks.h */
	SMALL_BLOCK = 32
};

/* Measured on heaps of many shapes, in bytes. */
enum {
	VERDICT_OF_BLOCK = 2,
	LINKS_OF_BLOCK = 6,
	LINK_OF_POINTER = 4,
	GRAPH_OF_BLOCK = 42,
	GRAPH_OF_POINTER = 13,
	TABLES_OF_DEBUG_BYTE = 2
};

struct rs_load rs_load_heavy(uint64_t bytes)
{
	return (struct rs_load){ bytes, bytes, bytes / SMALL_BLOCK, bytes / (2 * sizeof bytes), 0 };
}

uint64_t rs_load_needs(struct rs_load load, enum rs_purpose purpose, bool streamed)
{
	uint64_t pages = streamed ? rs_min(load.bytes, LEAST_CACHE) : load.bytes;

	if (purpose == RS_FOR_RECORD)
		return pages;
	uint64_t verdicts = pages + load.block_bytes / INDEX_SHARE + load.blocks * VERDICT_OF_BLOCK;

	return purpose == RS_FOR_GRAPH
		       ? verdicts + load.blocks * GRAPH_OF_BLOCK + load.pointers * GRAPH_OF_POINTER
		       : verdicts;
}

uint64_t rs_load_ample(struct rs_load load, enum rs_purpose purpose, bool streamed)
{
	uint64_t needs = rs_load_needs(
		load, purpose == RS_FOR_GRAPH_IF_IT_FITS ? RS_FOR_GRAPH : purpose, streamed);

	/* Without links it would still answer, but slowly. */
	if (streamed && purpose == RS_FOR_LEAKS)
		needs += load.blocks * LINKS_OF_BLOCK + load.pointers * LINK_OF_POINTER;
	if (purpose != RS_FOR_RECORD)
		needs += load.debug_bytes * TABLES_OF_DEBUG_BYTE;
	return needs + needs / UNFORESEEN_SHARE + UNFORESEEN;
}
