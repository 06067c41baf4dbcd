/* What the decoders in this folder share: where their bytes come from, and how they end. They
 * trust no byte, read only what a question needs, and keep no pointer into the input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum rs_decoded {
	RS_DECODED,
	RS_DECODE_ABSENT,      /* the input is sound, and has no such thing */
	RS_DECODE_CANNOT_TELL, /* the input is sound, and does not settle the question */
	RS_DECODE_UNREADABLE,  /* the input did not give bytes that are needed */
	RS_DECODE_MALFORMED,   /* or past one of the decoder's limits */
	RS_DECODE_NO_MEMORY,
};

/* Such as "is malformed", to follow the name of what was decoded. */
const char *rs_decoded_text(enum rs_decoded result);

/* A target's memory, or a file. Decoders keep a copy of this; `context` must outlive them. */
struct rs_input {
	/* Copies the readable prefix and returns its length. A request never crosses a 4 KiB
	 * boundary, and its first byte is always needed: so it is right to fetch the page. */
	size_t (*read)(void *context, uint64_t address, void *into, size_t length);
	void *context;
};

/* False unless all of it is readable. */
bool rs_input_copy(const struct rs_input *input, uint64_t address, void *into, size_t length);
/* Copies what it can without going on to another page, and returns how much. */
size_t rs_input_peek(const struct rs_input *input, uint64_t address, void *into, size_t length);
