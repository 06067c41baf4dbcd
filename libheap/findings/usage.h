/* What a process's resident memory consists of. */
#pragma once

#include "libheap/graph/verdicts.h"

enum rs_use {
	RS_USE_REACHABLE,
	RS_USE_LEAKED,
	RS_USE_GARBAGE,
	RS_USE_CACHED,
	RS_USE_FREE,
	RS_USE_COMMITTED,
	RS_USE_METADATA,
	RS_USE_STACKS,
	RS_USE_GLOBALS,
	RS_USE_MAPPINGS,
	RS_USE_SHARED,
	RS_USE_FILES,
	RS_USES
};

/* In bytes. They add up to the resident and the swapped pages together. */
int rs_usage_measure(uint64_t usage[RS_USES], const struct rs_heap *heap,
		     const struct rs_verdicts *verdicts, struct rs_error *err);

uint64_t rs_present_in(const struct rs_image *image, struct rs_range range);
uint64_t rs_bytes_in_blocks(const struct rs_heap *heap, struct rs_range pages);
/* A block's untouched pages cost nothing. */
uint64_t rs_present_in_blocks(const struct rs_heap *heap, struct rs_range pages);
