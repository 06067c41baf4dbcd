/* A growing run of bytes. Once memory has run out, appending does nothing and `failed` stays set.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/array.h"

struct rs_bytes {
	RS_ARRAY_OF(uint8_t);
	bool failed;
};

/* With `data` NULL, appends zeroes. */
static inline void rs_bytes_append(struct rs_bytes *bytes, const void *data, size_t size)
{
	bytes->failed = bytes->failed || !rs_array_reserve(bytes, bytes->count + size);
	if (bytes->failed || size == 0)
		return;
	if (data)
		memcpy(bytes->at + bytes->count, data, size);
	else
		memset(bytes->at + bytes->count, 0, size);
	bytes->count += size;
}

static inline void rs_bytes_free(struct rs_bytes *bytes)
{
	rs_array_free(bytes);
}
