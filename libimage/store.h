/* Where the pages of a streamed image stay: in a frozen fork child, or in a file. Such an image
 * holds only some of them itself, and is otherwise like any other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rs_store {
	/* Copies bytes that the image lists as present, always the same ones. Any thread may call
	 * it. False if they are gone, after which no answer from the image may be given. */
	bool (*read)(struct rs_store *self, uint64_t address, void *into, size_t length);
	/* Reading less than this, aligned, costs about as much. A power of two. */
	size_t grain;
	const char *loss; /* the cause and the fix, should a read fail */
	/* If set, the image calls it when it is freed. */
	void (*free)(struct rs_store *self);
};
