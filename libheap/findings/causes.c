#include "libheap/findings/causes.h"

#include "libheap/findings/kinds.h"

#define LEAST_BYTES (256 * RS_KIB)

enum {
	LEAST_PART = 50 /* of the memory that is not a file's */
};

static int compare_largest_first(const void *left, const void *right)
{
	const struct rs_finding *a = left;
	const struct rs_finding *b = right;

	return a->bytes != b->bytes ? rs_compare(b->bytes, a->bytes)
				    : strcmp(a->message, b->message);
}

int rs_causes_find(struct rs_inquiry *inquiry, struct rs_error *err)
{
	uint64_t own = 0;

	for (size_t use = 0; use < RS_USE_SHARED; use++)
		own += inquiry->usage[use];
	if (inquiry->least_bytes == 0)
		inquiry->least_bytes = rs_max(LEAST_BYTES, own / LEAST_PART);
	rs_find_lost(inquiry);
	rs_find_garbage(inquiry);
	rs_find_kept(inquiry);
	rs_find_returnable(inquiry);
	rs_find_pinned(inquiry);
	rs_find_thread_stacks(inquiry);
	rs_find_mappings(inquiry);
	rs_find_large_globals(inquiry);
	if (inquiry->failed)
		return rs_fail_memory(err);
	rs_array_sort(&inquiry->findings, compare_largest_first);
	return RS_OK;
}
