/* How much memory an image and its analysis take (docs/guides/memory.md). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What will be asked of an image. The values are those of enum rootscan_purpose. */
enum rs_purpose {
	RS_FOR_LEAKS,
	RS_FOR_GRAPH,
	RS_FOR_RECORD,
	RS_FOR_GRAPH_IF_IT_FITS
};

/* What the needs follow: counted, or guessed. */
struct rs_load {
	uint64_t bytes;       /* present */
	uint64_t block_bytes; /* of those, in blocks that are much smaller than a tile */
	uint64_t blocks;
	uint64_t pointers;
	uint64_t debug_bytes; /* of debug information, as far as is known */
};

/* A load that few processes of that size exceed: small blocks, half filled with pointers. */
struct rs_load rs_load_heavy(uint64_t bytes);

uint64_t rs_load_needs(struct rs_load load, enum rs_purpose purpose, bool streamed);
/* With a margin for what cannot be foreseen, such as separate debug files. */
uint64_t rs_load_ample(struct rs_load load, enum rs_purpose purpose, bool streamed);
