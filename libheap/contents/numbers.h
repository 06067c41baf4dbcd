/* Numbers and enums as text. */
#pragma once

#include "libheap/contents/rows.h"
#include "libheap/types/layouts.h"

enum {
	RS_WIDEST_NUMBER = 16 /* bytes */
};

/* `bytes` are those from the member's offset on, as many as rs_member_size() says. */
void rs_number_format(const struct rs_member *member, const uint8_t bytes[RS_WIDEST_NUMBER],
		      char text[RS_PHRASE_SIZE]);

/* The bytes that it touches. */
static inline uint64_t rs_member_size(const struct rs_member *member)
{
	return member->bit_size ? (member->bit_offset + member->bit_size + 7) / 8
				: member->layout->size;
}
