/* Reading the memory of a live process so that its use of memory stays as it is. Each page is read
 * in the way that its state calls for (docs/internals/capture.md). */
#pragma once

#include "libthread/files.h"
#include "libthread/space.h"

/* For one thread that reads much, and has planned which pages. */
struct rs_reading {
	const struct rs_space *space;
	/* The fast way looks the thread up on each call. One that is not stopped may by then run a
	 * set-uid program, while the slow way stays bound to what was authorised. */
	bool fast;
	struct rs_last_file file;
};

/* As rs_space_read(). */
size_t rs_reading_copy(struct rs_reading *reading, uint64_t address, void *into, size_t length);
void rs_reading_end(struct rs_reading *reading);

/* Whether pages that the process lacks are read through it, if their file cannot be opened. */
bool rs_reading_may_touch(const struct rs_space *space, const struct rs_mapping *mapping);
