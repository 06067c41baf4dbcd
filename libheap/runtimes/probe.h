/* Reads a little of a process that may have only its stacks in the image, and keeps track of the
 * pages that this took. */
#pragma once

#include "base/map.h"
#include "libscan/thread_lists.h"

/* Set the first three; the rest begins as zero. */
struct rs_probe {
	struct rs_subject *subject;
	enum rs_reach reach;
	uint64_t deadline_us; /* after which nothing more is fetched; or 0 */

	struct rs_ranges pages; /* all that were read, in no order */
	bool lacking;  /* some are not in the image, so what was read is of no one instant */
	size_t misses; /* reads that failed for that reason */
	bool failed;   /* for lack of memory */
	uint64_t bytes_read;
	size_t brought;     /* pages from outside the image */
	struct rs_map seen; /* by a page's address, its bytes */
};

/* False unless all of it can be read. The total is limited, which ends any walk in a circle. */
bool rs_probe_read(struct rs_probe *probe, uint64_t address, void *into, size_t size);

void rs_probe_free(struct rs_probe *probe);
