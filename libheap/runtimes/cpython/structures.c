/* A type needs no row if its members, its dict and its weak references are all that it has. Where
 * there are several, the oldest release comes first. (.assume.python-structures) */
#include "libheap/runtimes/cpython/structures.h"

#include "libheap/runtimes/cpython/containers.h"
#include "libheap/runtimes/cpython/frames.h"

#define FUNCTION                                                                               \
	"__globals__ __builtins__ __name__ __qualname__ __code__ __defaults__ __kwdefaults__ " \
	"__closure__ __doc__ -2 __module__ __annotations__ "
#define CODE                                                                             \
	"- co_consts co_names co_exceptiontable -6 (names) (kinds) co_filename co_name " \
	"co_qualname "                                                                   \
	"co_linetable - "
#define DESCRIPTOR "__objclass__ __name__ __qualname__ * "
#define WEAKREF "^ __callback__ - ^ ^ ..."
/* Its buffer is not cleared, and would keep whatever a list had there before. */
#define BUFFERED "raw -4 # -5 * -5"
#define LINK "~ = - "
#define DICT_ITERATOR "(dict) -2 (item) -"

const struct rs_py_structure rs_py_structures[] = {
	{ "str", RS_PY_STR, "...", rs_py_visit_str },
	{ "bytes", RS_PY_BYTES, "...", NULL },
	{ "bytearray", RS_PY_BYTEARRAY, "-2 # -2", NULL },
	{ "int", RS_PY_INT, "...", NULL },
	{ "float", RS_PY_FLOAT, "-", NULL },
	{ "complex", RS_PY_OTHER, "-2", NULL },
	{ "array.array", RS_PY_ARRAY, "- # -4", NULL },
	{ "range", RS_PY_OTHER, "start stop step (length)", NULL },

	{ "tuple", RS_PY_TUPLE, "...", rs_py_visit_tuple },
	{ "list", RS_PY_LIST, "-3", rs_py_visit_list },
	{ "dict", RS_PY_DICT, "-4", rs_py_visit_dict },
	{ "collections.OrderedDict", RS_PY_DICT, "-2 # -5", rs_py_visit_ordered_dict },
	{ "set", RS_PY_SET, "-23", rs_py_visit_set },
	{ "frozenset", RS_PY_SET, "-23", rs_py_visit_set },
	{ "collections.deque", RS_PY_DEQUE, "-8", rs_py_visit_deque },
	{ "collections.deque", RS_PY_DEQUE, "-25", rs_py_visit_deque },
	{ "mappingproxy", RS_PY_OTHER, "(mapping)", NULL },
	{ "dict_keys", RS_PY_OTHER, "(dict)", NULL },
	{ "dict_values", RS_PY_OTHER, "(dict)", NULL },
	{ "dict_items", RS_PY_OTHER, "(dict)", NULL },
	{ "dict_keyiterator", RS_PY_OTHER, DICT_ITERATOR, NULL },
	{ "dict_valueiterator", RS_PY_OTHER, DICT_ITERATOR, NULL },
	{ "dict_itemiterator", RS_PY_OTHER, DICT_ITERATOR, NULL },
	{ "list_iterator", RS_PY_OTHER, "- (list)", NULL },
	{ "tuple_iterator", RS_PY_OTHER, "- (tuple)", NULL },
	{ "set_iterator", RS_PY_OTHER, "(set) -3", NULL },

	{ "type", RS_PY_TYPE, "...", rs_py_visit_type },
	{ "module", RS_PY_MODULE, "- * * - (name) ...", NULL },
	{ "function", RS_PY_FUNCTION, FUNCTION "-", NULL },
	{ "function", RS_PY_FUNCTION, FUNCTION "-2", NULL },
	{ "function", RS_PY_FUNCTION, FUNCTION "__type_params__ -2", NULL },
	{ "function", RS_PY_FUNCTION, FUNCTION "__annotate__ __type_params__ -2", NULL },
	{ "method", RS_PY_METHOD, "__func__ __self__ -2", NULL },
	{ "builtin_function_or_method", RS_PY_BUILTIN_FUNCTION, "* __self__ __module__ -2", NULL },
	{ "builtin_method", RS_PY_BUILTIN_FUNCTION, "(class)", NULL },
	{ "method-wrapper", RS_PY_OTHER, "(descriptor) __self__", NULL },
	{ "cell", RS_PY_CELL, "cell_contents", NULL },
	/* The first keeps a dead frame for its next call, and a cache of borrowed references. */
	{ "code", RS_PY_CODE,
	  "-4 co_code co_consts co_names co_varnames co_freevars co_cellvars # co_filename co_name "
	  "co_linetable # - * # # -",
	  NULL },
	{ "code", RS_PY_CODE, CODE "co_code # - *", NULL },
	{ "code", RS_PY_CODE, CODE "* - * - *", NULL },
	{ "code", RS_PY_CODE, CODE "* * - * - *", NULL },
	{ "code", RS_PY_CODE, CODE "* * - * -2 *", NULL },
	{ "code", RS_PY_CODE, CODE "* * - * -2 * -", rs_py_visit_bytecode_copies },
	{ "property", RS_PY_OTHER, "fget fset fdel __doc__ (name) -", NULL },
	{ "member_descriptor", RS_PY_OTHER, DESCRIPTOR, NULL },
	{ "getset_descriptor", RS_PY_OTHER, DESCRIPTOR, NULL },
	{ "method_descriptor", RS_PY_OTHER, DESCRIPTOR "-", NULL },
	{ "classmethod_descriptor", RS_PY_OTHER, DESCRIPTOR "-", NULL },
	{ "wrapper_descriptor", RS_PY_OTHER, DESCRIPTOR "-", NULL },

	{ "BaseException", RS_PY_EXCEPTION, "- args __traceback__ __context__ __cause__ -", NULL },
	{ "BaseException", RS_PY_EXCEPTION, "- args (notes) __traceback__ __context__ __cause__ -",
	  NULL },
	{ "frame", RS_PY_FRAME, "...", rs_py_visit_frame },
	{ "generator", RS_PY_GENERATOR, "...", rs_py_visit_generator },
	{ "coroutine", RS_PY_GENERATOR, "...", rs_py_visit_generator },
	{ "async_generator", RS_PY_GENERATOR, "...", rs_py_visit_generator },
	{ "traceback", RS_PY_OTHER, "tb_next tb_frame -", NULL },

	{ "weakref", RS_PY_WEAKREF, WEAKREF, NULL },
	{ "weakproxy", RS_PY_WEAKREF, WEAKREF, NULL },
	{ "weakcallableproxy", RS_PY_WEAKREF, WEAKREF, NULL },
	{ "weakref.ReferenceType", RS_PY_WEAKREF, WEAKREF, NULL },
	{ "weakref.ProxyType", RS_PY_WEAKREF, WEAKREF, NULL },
	{ "weakref.CallableProxyType", RS_PY_WEAKREF, WEAKREF, NULL },

	{ "_io.BufferedReader", RS_PY_OTHER, BUFFERED, NULL },
	{ "_io.BufferedWriter", RS_PY_OTHER, BUFFERED, NULL },
	{ "_io.BufferedRandom", RS_PY_OTHER, BUFFERED, NULL },

	{ "functools.partial", RS_PY_OTHER, "func args keywords -3", NULL },
	{ "functools.partial", RS_PY_OTHER, "func args keywords -2 ~ -2", NULL },
	{ "functools._lru_list_elem", RS_PY_OTHER, LINK "(key) (result)", NULL },
	{ "functools._lru_cache_wrapper", RS_PY_LRU_CACHE,
	  LINK "-4 (cache) - __wrapped__ -2 (mark) (link_type) (info_type) -2", NULL },

	{ "_contextvars.Context", RS_PY_OTHER, "(previous) (variables) -2", NULL },
	{ "_contextvars.ContextVar", RS_PY_OTHER, "name (default) ~ -3", NULL },
	{ "_contextvars.ContextVar", RS_PY_OTHER, "name (default) -", NULL },
	{ "_abc._abc_data", RS_PY_OTHER, "(registry) (cache) (negative_cache) -", NULL },
	{ "hamt", RS_PY_OTHER, "(root) -2", NULL },
};

const size_t rs_py_structure_count = RS_COUNT(rs_py_structures);
