/* Bytes of our own as a decoder's input. */
#pragma once

#include "base/cursor.h"
#include "base/util.h"
#include "libclr/formats/input.h"

static inline size_t read_own_bytes(void *context, uint64_t address, void *into, size_t length)
{
	struct rs_cursor bytes = *(const struct rs_cursor *)context;

	if (!rs_cursor_skip(&bytes, address))
		return 0;
	length = rs_min(length, bytes.left);
	rs_cursor_copy(&bytes, into, length);
	return length;
}

/* At address 0. `bytes` must outlive the input. */
static inline struct rs_input input_over(struct rs_cursor *bytes)
{
	return (struct rs_input){ read_own_bytes, bytes };
}
