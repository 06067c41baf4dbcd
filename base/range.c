#include "base/range.h"

#include <string.h>

size_t rs_range_search(const void *items, size_t count, size_t item_size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;
		const struct rs_range *range =
			(const void *)((const char *)items + middle * item_size);

		if (range->end <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

int rs_range_compare(const void *left, const void *right)
{
	const struct rs_range *a = left;
	const struct rs_range *b = right;

	return a->start != b->start ? rs_compare(a->start, b->start) : rs_compare(a->end, b->end);
}

bool rs_ranges_add(struct rs_ranges *set, struct rs_range range)
{
	if (range.start >= range.end)
		return true;
	if (set->count > 0 && set->at[set->count - 1].end == range.start) {
		set->at[set->count - 1].end = range.end;
		return true;
	}
	return rs_array_push(set, range);
}

void rs_ranges_normalise(struct rs_ranges *set)
{
	size_t kept = 0;

	rs_array_sort(set, rs_range_compare);
	for (size_t i = 0; i < set->count; i++) {
		struct rs_range range = set->at[i];

		if (range.start >= range.end)
			continue;
		if (kept > 0 && range.start <= set->at[kept - 1].end)
			set->at[kept - 1].end = rs_max(set->at[kept - 1].end, range.end);
		else
			set->at[kept++] = range;
	}
	set->count = kept;
}

bool rs_ranges_insert(struct rs_ranges *normal, struct rs_range range)
{
	size_t first = range.start > 0 ? rs_array_search(normal, range.start - 1) : 0;
	size_t end = first;

	if (!rs_array_reserve(normal, normal->count + 1))
		return false;
	for (; end < normal->count && normal->at[end].start <= range.end; end++)
		range = (struct rs_range){ rs_min(range.start, normal->at[end].start),
					   rs_max(range.end, normal->at[end].end) };
	if (end != first + 1)
		memmove(&normal->at[first + 1], &normal->at[end],
			(normal->count - end) * sizeof range);
	normal->at[first] = range;
	normal->count = normal->count + 1 - (end - first);
	return true;
}

bool rs_ranges_hold(const struct rs_ranges *normal, uint64_t address)
{
	size_t index = rs_array_search(normal, address);

	return index < normal->count && normal->at[index].start <= address;
}

bool rs_ranges_add_outside(struct rs_ranges *rest, struct rs_range range,
			   const struct rs_ranges *normal)
{
	for (size_t i = rs_array_search(normal, range.start);
	     i < normal->count && normal->at[i].start < range.end; i++) {
		if (!rs_ranges_add(rest, (struct rs_range){ range.start, normal->at[i].start }))
			return false;
		range.start = normal->at[i].end;
	}
	return rs_ranges_add(rest, range);
}

uint64_t rs_ranges_size(const struct rs_ranges *set)
{
	uint64_t size = 0;

	for (size_t i = 0; i < set->count; i++)
		size += rs_range_size(set->at[i]);
	return size;
}

void rs_ranges_free(struct rs_ranges *set)
{
	rs_array_free(set);
}
