/* Growable arrays. A zeroed one is empty. The macros evaluate `array` more than once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* `struct things { RS_ARRAY_OF(struct thing); };` If these come first, RS_AUTO_FREE frees it. */
#define RS_ARRAY_OF(type) \
	type *at;         \
	size_t count;     \
	size_t capacity

/* `items` is the address of an array's `at`. False if memory ran out; the array is then intact. */
bool rs_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* By its type, or clang-tidy takes an array of pointers for a mistake. */
#define rs_array_item_size(array) sizeof(__typeof__(*(array)->at))

#define rs_array_reserve(array, wanted)   \
	((wanted) <= (array)->capacity || \
	 rs_array_grow(&(array)->at, &(array)->capacity, wanted, rs_array_item_size(array)))

/* Appends a value; false if memory ran out. */
#define rs_array_push(array, ...)                       \
	(rs_array_reserve(array, (array)->count + 1) && \
	 ((array)->at[(array)->count] = (__VA_ARGS__), (array)->count++, true))

/* One past the last item. An empty array may be NULL, to which C lets nothing be added, not even 0.
 */
#define rs_array_end(array) ((array)->count ? (array)->at + (array)->count : (array)->at)

#define rs_array_sort(array, compare)                                                            \
	((array)->count ? qsort((array)->at, (array)->count, rs_array_item_size(array), compare) \
			: (void)0)

#define rs_array_free(array) \
	((void)(free((array)->at), (array)->at = NULL, (array)->count = (array)->capacity = 0))

/* The number of items that precede `key`, in an array that has all of those first. */
#define rs_array_bisect(array, precedes, key) \
	rs_bisect((array)->at, (array)->count, sizeof *(array)->at, precedes, key)

__attribute__((always_inline)) static inline size_t
rs_bisect(const void *items, size_t count, size_t item_size,
	  bool (*precedes)(const void *item, uint64_t key), uint64_t key)
{
	size_t low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (precedes((const char *)items + middle * item_size, key))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
