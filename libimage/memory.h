/* The memory of an image. A page of it is present, known to be zero, or not captured. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cache.h"
#include "base/range.h"

enum rs_content {
	RS_MISSING,
	RS_PRESENT,
	RS_ZERO
};

struct rs_extent {
	struct rs_range range;
	enum rs_content content;
	/* Our copy, aligned as the range is, to 8 at least. A run of zeroes may have none, and
	 * nor has a run in the store of a streamed image. */
	const uint8_t *bytes;
};

struct rs_pager;

struct rs_memory {
	RS_ARRAY_OF(struct rs_extent); /* sorted and disjoint; none is RS_MISSING */
	struct rs_pager *pager;        /* of a streamed image, which owns it; or NULL */
};

static inline bool rs_is_stored(struct rs_extent extent)
{
	return extent.content == RS_PRESENT && !extent.bytes;
}

/* Room for a part of a stored run: enough to spread the cost of a read, and little enough to stay
 * in the CPU's cache. */
struct rs_window {
	_Alignas(RS_CACHE_LINE) uint64_t words[16384];
};

/* Adds an extent that overlaps no other; fastest in ascending order. False if memory ran out. */
bool rs_memory_add(struct rs_memory *memory, struct rs_extent extent);

/* Takes the first run of one kind of content off `rest`. False once `rest` is empty. */
bool rs_memory_next(const struct rs_memory *memory, struct rs_range *rest, struct rs_extent *run);

/* Likewise, but a present run always has bytes. If they are in `window`, they last until its next
 * use, and the run ends at the next multiple of the window's size at the latest. */
bool rs_memory_next_bytes(const struct rs_memory *memory, struct rs_range *rest,
			  struct rs_extent *run, struct rs_window *window);

/* Copies the captured prefix and returns its length. Never invents zeroes. */
size_t rs_memory_read(const struct rs_memory *memory, uint64_t address, void *into, size_t length);
bool rs_memory_word(const struct rs_memory *memory, uint64_t address, uint64_t *word);

/* Our copy of a whole range, or NULL unless it is held and lies in one piece. */
const void *rs_memory_view(const struct rs_memory *memory, uint64_t address, uint64_t length);

/* Appends the parts of `range` that are not captured. False if memory ran out. */
bool rs_memory_list_missing(const struct rs_memory *memory, struct rs_range range,
			    struct rs_ranges *missing);

uint64_t rs_memory_present_size(const struct rs_memory *memory);
uint64_t rs_memory_present_in(const struct rs_memory *memory, struct rs_range range);

/* Adds the extents of `from` without the normal set `left_out`. False if memory ran out. */
bool rs_memory_add_outside(struct rs_memory *memory, const struct rs_memory *from,
			   const struct rs_ranges *left_out);

/* The length of the leading pages that are all zero, or none of which is. Part of a page is not. */
size_t rs_alike_pages(const uint8_t *bytes, size_t size, bool *zero);
