/* Reads an input as bits, the lowest of each byte first. The first failure stays in `result`, and
 * from then on every read gives 0: so a decoder checks once, and in each loop's condition. */
#pragma once

#include "libclr/formats/input.h"

struct rs_bits {
	struct rs_input input;
	uint64_t address;
	uint64_t size; /* in bytes; to read past it is malformed */
	uint64_t at;   /* in bits from `address`; assign to it to seek */
	enum rs_decoded result;
	uint64_t window_at; /* in bytes from `address` */
	size_t window_size;
	uint8_t window[64];
};

static inline struct rs_bits rs_bits_at(struct rs_input input, uint64_t address, uint64_t bit)
{
	return (struct rs_bits){
		.input = input, .address = address, .size = INT32_MAX / 8, .at = bit
	};
}

static inline struct rs_bits rs_bits_over(struct rs_input input, uint64_t address, uint64_t size)
{
	return (struct rs_bits){ .input = input, .address = address, .size = size };
}

/* For formats of whole bytes. */
static inline uint64_t rs_bits_byte(const struct rs_bits *bits)
{
	return bits->at / 8;
}

static inline void rs_bits_seek_byte(struct rs_bits *bits, uint64_t byte)
{
	bits->at = byte * 8;
}

static inline void rs_bits_skip_bytes(struct rs_bits *bits, uint64_t count)
{
	bits->at += count * 8;
}

static inline bool rs_bits_good(const struct rs_bits *bits)
{
	return bits->result == RS_DECODED;
}

static inline void rs_bits_fail(struct rs_bits *bits, enum rs_decoded result)
{
	if (rs_bits_good(bits))
		bits->result = result;
}

/* Calls the input malformed unless `condition` holds. Returns whether all is still well. */
static inline bool rs_bits_require(struct rs_bits *bits, bool condition)
{
	if (!condition)
		rs_bits_fail(bits, RS_DECODE_MALFORMED);
	return condition && rs_bits_good(bits);
}

/* `count` is at most 32. */
uint32_t rs_bits_read(struct rs_bits *bits, unsigned count);

/* Numbers in groups of `base` bits, the lowest first, each followed by a bit that says whether
 * there is another. */
uint32_t rs_bits_unsigned(struct rs_bits *bits, unsigned base);
int32_t rs_bits_signed(struct rs_bits *bits, unsigned base);
