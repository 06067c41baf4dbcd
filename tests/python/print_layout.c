/* Prints a line of "KIND NAME VALUE" for each row of CPython's offsets.h, by the headers that it is
 * compiled with. */
#define Py_BUILD_CORE 1
#define NDEBUG 1
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_context.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_moduleobject.h>
#include <internal/pycore_object.h>
#include <internal/pycore_runtime.h>
#include <structmember.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#define FIRST(a, b) a
#define SECOND(a, b) b
#define SINCE(minor, a, b) SINCE_##minor(a, b)

#if PY_MINOR_VERSION >= 11
#define SINCE_11 FIRST
#else
#define SINCE_11 SECOND
#endif
#if PY_MINOR_VERSION >= 12
#define SINCE_12 FIRST
#else
#define SINCE_12 SECOND
#endif
#if PY_MINOR_VERSION >= 13
#define SINCE_13 FIRST
#else
#define SINCE_13 SECOND
#endif
#if PY_MINOR_VERSION >= 14
#define SINCE_14 FIRST
#else
#define SINCE_14 SECOND
#endif
#ifdef Py_GIL_DISABLED
#define FREE_THREADED FIRST
#else
#define FREE_THREADED SECOND
#endif

#define ABSENT (-1)
#define AT offsetof
#define FIRST_BIT(type, word, field)                     \
	({                                               \
		type probe = { .word.field = 1 };        \
		uint32_t bits;                           \
		memcpy(&bits, &probe.word, sizeof bits); \
		__builtin_ctz(bits);                     \
	})
#define IN_FREE_LISTS(member)                                   \
	FREE_THREADED(AT(_PyThreadStateImpl, freelists.member), \
		      AT(PyInterpreterState, object_state.freelists.member))
#define FREE_LIST(in_14, in_13, earlier) \
	SINCE(14, IN_FREE_LISTS(in_14),  \
	      SINCE(13, IN_FREE_LISTS(in_13), AT(PyInterpreterState, earlier)))

#define OFFSET(name, expression) printf("fixed %s %ld\n", #name, (long)(expression));
#define DEEP(name, expression) printf("deep %s %ld\n", #name, (long)(expression));

int main(void)
{
	printf("release release %s%s\n", PY_VERSION, FREE_THREADED("t", ""));
#include "libheap/runtimes/cpython/offsets.h"
	return 0;
}
