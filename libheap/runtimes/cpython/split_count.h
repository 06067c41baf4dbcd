/* A free-threaded object's header: the thread that owns it, that thread's count, and a shared one.
 */
#pragma once

#include "libheap/runtimes/cpython/object.h"

/* The low bits of the shared count. */
enum rs_py_sharing {
	RS_PY_OWNED,
	RS_PY_OWNED_AND_WATCHED,
	RS_PY_QUEUED, /* it waits for its owner to count a drop by another thread */
	RS_PY_MERGED, /* it has no owner, and only the shared count */
	RS_PY_SHARINGS
};

static inline enum rs_py_sharing rs_py_sharing_of(const struct rs_py *py, uint64_t object)
{
	return (enum rs_py_sharing)(rs_py_word(py, object + py->layout.ob_ref_shared) %
				    RS_PY_SHARINGS);
}

/* As rs_py_read_count(). */
bool rs_py_read_split_count(const struct rs_py *py, struct rs_py_object *object);

/* Whether its first word, if not 0, is a counted reference: the collector lists there the objects
 * that it has yet to drop or to call. */
bool rs_py_may_link_work(const struct rs_py *py, uint64_t object);
