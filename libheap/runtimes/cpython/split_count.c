#include "libheap/runtimes/cpython/split_count.h"

#define DEFERRED_COUNT (INT64_MAX / 8)

enum {
	SHARING_BITS = 2
};

static bool has_bit(const struct rs_py *py, uint64_t object, uint64_t bit)
{
	return (rs_py_bits(py, object + py->layout.ob_gc_bits) & bit) != 0;
}

/* Whether a collection that is under way has it on its list of garbage, which counts. That runs
 * through the first word, where the collection kept a small number before. */
static bool is_condemned(const struct rs_py *py, uint64_t object)
{
	uint64_t next = rs_py_word(py, object);

	return has_bit(py, object, py->layout.unreachable_bit) &&
	       (next == 0 || rs_heap_tag(py->heap, next) > 0);
}

bool rs_py_may_link_work(const struct rs_py *py, uint64_t object)
{
	return py->layout.free_threaded && rs_py_sharing_of(py, object) == RS_PY_MERGED &&
	       !has_bit(py, object, py->layout.unreachable_bit);
}

/* What turns the sum of the header's counts into the number of references. */
static int64_t correction(const struct rs_py *py, const struct rs_py_object *object,
			  enum rs_py_sharing sharing)
{
	if (object->deferred) {
		const int32_t *apart =
			rs_map_find(&py->thread_counts, &object->address, sizeof object->address);

		return (apart ? *apart : 0) - DEFERRED_COUNT;
	}
	/* 3.13 adds 1 to those that only the collector may free. */
	return -(sharing == RS_PY_QUEUED ||
		 has_bit(py, object->address, py->layout.uncounted_bit) ||
		 (sharing == RS_PY_MERGED && is_condemned(py, object->address)));
}

bool rs_py_read_split_count(const struct rs_py *py, struct rs_py_object *object)
{
	enum rs_py_sharing sharing = rs_py_sharing_of(py, object->address);
	uint32_t local = (uint32_t)rs_py_bits(py, object->address + py->layout.ob_ref_local);
	int64_t shared =
		(int64_t)rs_py_word(py, object->address + py->layout.ob_ref_shared) >> SHARING_BITS;

	object->immortal = local == UINT32_MAX;
	object->deferred = shared > DEFERRED_COUNT / 2;
	if (sharing == RS_PY_MERGED)
		local = 0; /* the collector reckons there */
	int64_t count = local + shared + correction(py, object, sharing);

	object->count = count > 0 ? (uint64_t)count : 0;
	/* A merge clears the local count before it adds that to the shared one. */
	return object->immortal || ((local != 0 || shared != 0 || sharing == RS_PY_QUEUED) &&
				    count <= INT32_MAX && count >= INT32_MIN);
}
