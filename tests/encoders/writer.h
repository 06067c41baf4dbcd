/* Writes bits, the lowest of each byte first. Nothing in this folder needs cmocka, so that fuzzers
 * can make their seeds with it. */
#pragma once

#include "base/bytes.h"

struct writer {
	struct rs_bytes bytes;
	size_t bits;
};

static inline void put_bits(struct writer *to, uint64_t value, unsigned count)
{
	for (unsigned i = 0; i < count; i++, to->bits++) {
		if (to->bits % 8 == 0)
			rs_bytes_append(&to->bytes, NULL, 1);
		if (to->bytes.failed)
			abort();
		to->bytes.at[to->bits / 8] |= (uint8_t)((value >> i & 1) << to->bits % 8);
	}
}

static inline void put_padding(struct writer *to, size_t multiple_of_bytes)
{
	while (to->bits % (8 * multiple_of_bytes) != 0)
		put_bits(to, 0, 1);
}

static inline void put_data(struct writer *to, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		put_bits(to, ((const uint8_t *)data)[i], 8);
}

/* Moves all of `from`. */
static inline void put_all(struct writer *to, struct writer *from)
{
	for (size_t i = 0; i < from->bits; i++)
		put_bits(to, (uint64_t)from->bytes.at[i / 8] >> i % 8, 1);
	rs_bytes_free(&from->bytes);
	from->bits = 0;
}
