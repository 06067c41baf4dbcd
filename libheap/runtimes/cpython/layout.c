#include "libheap/runtimes/cpython/layout.h"

enum {
	OLDEST = 10,
	OLDEST_FREE_THREADED = 13,
	NEWEST = 14
};

bool rs_py_layout_of(unsigned minor, bool free_threaded, struct rs_py_layout *layout)
{
	if (minor < (free_threaded ? OLDEST_FREE_THREADED : OLDEST) || minor > NEWEST)
		return false;
	unsigned column =
		free_threaded ? NEWEST - OLDEST + 1 + minor - OLDEST_FREE_THREADED : minor - OLDEST;

	*layout = (struct rs_py_layout){
		.minor = minor,
		.free_threaded = free_threaded,
#define VALUES(name, ...) .name = (uint64_t)((const int64_t[]){ __VA_ARGS__ })[column],
#include "libheap/runtimes/cpython/offset_values.h"
	};
	return true;
}
