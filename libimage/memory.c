#include "libimage/memory.h"

#include <string.h>

#include "arch/arch.h"
#include "libimage/pager.h"

static bool continues(const struct rs_extent *before, const struct rs_extent *after)
{
	if (before->range.end != after->range.start)
		return false;
	if (!before->bytes || !after->bytes)
		return before->bytes == after->bytes;
	return before->bytes + rs_range_size(before->range) == after->bytes;
}

bool rs_memory_add(struct rs_memory *memory, struct rs_extent extent)
{
	size_t index = memory->count;

	if (rs_range_size(extent.range) == 0)
		return true;
	if (index > 0 && memory->at[index - 1].range.end > extent.range.start)
		index = rs_array_search(memory, extent.range.start);
	if (index > 0 && memory->at[index - 1].content == extent.content &&
	    continues(&memory->at[index - 1], &extent)) {
		memory->at[index - 1].range.end = extent.range.end;
		return true;
	}
	if (!rs_array_reserve(memory, memory->count + 1))
		return false;
	memmove(&memory->at[index + 1], &memory->at[index],
		(memory->count - index) * sizeof extent);
	memory->at[index] = extent;
	memory->count++;
	return true;
}

bool rs_memory_next(const struct rs_memory *memory, struct rs_range *rest, struct rs_extent *run)
{
	if (rest->start >= rest->end)
		return false;
	size_t index = rs_array_search(memory, rest->start);

	*run = (struct rs_extent){ .range = *rest, .content = RS_MISSING };
	if (index < memory->count) {
		const struct rs_extent *extent = &memory->at[index];

		if (extent->range.start > rest->start) {
			run->range.end = rs_min(rest->end, extent->range.start);
		} else {
			run->range.end = rs_min(rest->end, extent->range.end);
			run->content = extent->content;
			if (extent->bytes)
				run->bytes = extent->bytes + (rest->start - extent->range.start);
		}
	}
	rest->start = run->range.end;
	return true;
}

bool rs_memory_next_bytes(const struct rs_memory *memory, struct rs_range *rest,
			  struct rs_extent *run, struct rs_window *window)
{
	if (!rs_memory_next(memory, rest, run))
		return false;
	if (!rs_is_stored(*run))
		return true;
	uint64_t offset = run->range.start % sizeof *window;
	uint8_t *bytes = (uint8_t *)window + offset;

	rest->start = run->range.end =
		rs_min(run->range.end, run->range.start - offset + sizeof *window);
	rs_pager_read(memory->pager, run->range.start, bytes, rs_range_size(run->range));
	run->bytes = bytes;
	return true;
}

size_t rs_memory_read(const struct rs_memory *memory, uint64_t address, void *into, size_t length)
{
	struct rs_range rest = { address, address + rs_min(length, UINT64_MAX - address) };
	struct rs_extent run;
	size_t done = 0;

	while (rs_memory_next(memory, &rest, &run) && run.content != RS_MISSING) {
		size_t size = rs_range_size(run.range);

		if (run.content == RS_PRESENT && run.bytes)
			memcpy((uint8_t *)into + done, run.bytes, size);
		else if (run.content == RS_PRESENT && memory->pager)
			rs_pager_read(memory->pager, run.range.start, (uint8_t *)into + done, size);
		else
			memset((uint8_t *)into + done, 0, size);
		done += size;
	}
	return done;
}

bool rs_memory_word(const struct rs_memory *memory, uint64_t address, uint64_t *word)
{
	return rs_memory_read(memory, address, word, sizeof *word) == sizeof *word;
}

const void *rs_memory_view(const struct rs_memory *memory, uint64_t address, uint64_t length)
{
	size_t index = rs_array_search(memory, address);

	if (index == memory->count || length > UINT64_MAX - address)
		return NULL;
	const struct rs_extent *first = &memory->at[index];

	if (first->range.start > address || !first->bytes)
		return NULL;
	for (; memory->at[index].range.end < address + length; index++)
		if (index + 1 == memory->count ||
		    !continues(&memory->at[index], &memory->at[index + 1]))
			return NULL;
	return first->bytes + (address - first->range.start);
}

bool rs_memory_list_missing(const struct rs_memory *memory, struct rs_range range,
			    struct rs_ranges *missing)
{
	for (struct rs_extent run; rs_memory_next(memory, &range, &run);)
		if (run.content == RS_MISSING && !rs_ranges_add(missing, run.range))
			return false;
	return true;
}

uint64_t rs_memory_present_in(const struct rs_memory *memory, struct rs_range range)
{
	uint64_t bytes = 0;

	for (struct rs_extent run; rs_memory_next(memory, &range, &run);)
		bytes += run.content == RS_PRESENT ? rs_range_size(run.range) : 0;
	return bytes;
}

uint64_t rs_memory_present_size(const struct rs_memory *memory)
{
	uint64_t size = 0;

	for (size_t i = 0; i < memory->count; i++)
		if (memory->at[i].content == RS_PRESENT)
			size += rs_range_size(memory->at[i].range);
	return size;
}

bool rs_memory_add_outside(struct rs_memory *memory, const struct rs_memory *from,
			   const struct rs_ranges *left_out)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges kept = { 0 };

	for (size_t i = 0; i < from->count; i++) {
		struct rs_extent whole = from->at[i];

		kept.count = 0;
		if (!rs_ranges_add_outside(&kept, whole.range, left_out))
			return false;
		for (size_t k = 0; k < kept.count; k++) {
			struct rs_extent part = { kept.at[k], whole.content, whole.bytes };

			if (part.bytes)
				part.bytes += part.range.start - whole.range.start;
			if (!rs_memory_add(memory, part))
				return false;
		}
	}
	return true;
}

static bool is_zero_page(const uint8_t *bytes, size_t size)
{
	static const uint8_t zeroes[RS_PAGE];

	return size >= RS_PAGE && memcmp(bytes, zeroes, RS_PAGE) == 0;
}

size_t rs_alike_pages(const uint8_t *bytes, size_t size, bool *zero)
{
	size_t length = RS_PAGE;

	*zero = is_zero_page(bytes, size);
	while (length < size && is_zero_page(bytes + length, size - length) == *zero)
		length += RS_PAGE;
	return rs_min(length, size);
}
