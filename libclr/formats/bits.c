#include "libclr/formats/bits.h"

static uint8_t byte_at(struct rs_bits *bits, uint64_t index)
{
	if (!rs_bits_require(bits, index < bits->size))
		return 0;
	if (index - bits->window_at >= bits->window_size) {
		bits->window_at = index;
		bits->window_size = rs_input_peek(&bits->input, bits->address + index, bits->window,
						  sizeof bits->window);
		if (bits->window_size == 0) {
			rs_bits_fail(bits, RS_DECODE_UNREADABLE);
			return 0;
		}
	}
	return bits->window[index - bits->window_at];
}

uint32_t rs_bits_read(struct rs_bits *bits, unsigned count)
{
	unsigned skipped = bits->at % 8;
	uint64_t value = 0;

	if (count == 0)
		return 0;
	for (unsigned have = 0; have < skipped + count && rs_bits_good(bits); have += 8)
		value |= (uint64_t)byte_at(bits, (bits->at + have) / 8) << have;
	if (!rs_bits_good(bits))
		return 0;
	bits->at += count;
	return (uint32_t)(value >> skipped & ((UINT64_C(1) << count) - 1));
}

static uint64_t read_groups(struct rs_bits *bits, unsigned base, unsigned *width)
{
	uint64_t value = 0;

	*width = 0;
	do {
		value |= (uint64_t)rs_bits_read(bits, base) << *width;
		*width += base;
	} while (rs_bits_read(bits, 1) && rs_bits_require(bits, *width < 32));
	return value;
}

uint32_t rs_bits_unsigned(struct rs_bits *bits, unsigned base)
{
	unsigned width;
	uint64_t value = read_groups(bits, base, &width);

	return rs_bits_require(bits, value <= UINT32_MAX) ? (uint32_t)value : 0;
}

int32_t rs_bits_signed(struct rs_bits *bits, unsigned base)
{
	unsigned width;
	int64_t value = (int64_t)read_groups(bits, base, &width);

	if (value >= (INT64_C(1) << width) / 2)
		value -= INT64_C(1) << width;
	return rs_bits_require(bits, value >= INT32_MIN && value <= INT32_MAX) ? (int32_t)value : 0;
}
