/* Half-open ranges of target addresses, and sets of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/util.h"

struct rs_range {
	uint64_t start;
	uint64_t end;
};

/* "Normal" below means sorted, with no two ranges touching and none empty. */
struct rs_ranges {
	RS_ARRAY_OF(struct rs_range);
};

static inline bool rs_range_holds(struct rs_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static inline uint64_t rs_range_size(struct rs_range range)
{
	return range.end > range.start ? range.end - range.start : 0;
}

static inline struct rs_range rs_range_overlap(struct rs_range a, struct rs_range b)
{
	return (struct rs_range){ rs_max(a.start, b.start), rs_min(a.end, b.end) };
}

/* The index of the first item that ends above `address`, or `count`. The items are sorted and
 * disjoint, and each begins with a struct rs_range. */
size_t rs_range_search(const void *items, size_t count, size_t item_size, uint64_t address);
#define rs_array_search(array, address) \
	rs_range_search((array)->at, (array)->count, sizeof *(array)->at, address)
/* For qsort, over items that begin with a struct rs_range. */
int rs_range_compare(const void *left, const void *right);

/* Appends, joining the last range if the new one continues it. False if memory ran out. */
bool rs_ranges_add(struct rs_ranges *set, struct rs_range range);
void rs_ranges_normalise(struct rs_ranges *set);
/* Adds a range that is not empty to a normal set, which stays so. False if memory ran out. */
bool rs_ranges_insert(struct rs_ranges *normal, struct rs_range range);
bool rs_ranges_hold(const struct rs_ranges *normal, uint64_t address);
/* Appends to `rest` the parts of `range` outside `normal`. False if memory ran out. */
bool rs_ranges_add_outside(struct rs_ranges *rest, struct rs_range range,
			   const struct rs_ranges *normal);
uint64_t rs_ranges_size(const struct rs_ranges *set);
void rs_ranges_free(struct rs_ranges *set);
