/* A CPython in an image: what every file of this folder starts from (docs/internals/python.md). */
#pragma once

#include "base/map.h"
#include "libheap/heap.h"
#include "libheap/runtimes/cpython/layout.h"
#include "libheap/runtimes/probe.h"

enum {
	RS_PY_SIEVE_BITS = 1 << 17
};

struct rs_py_interpreter {
	struct rs_range state; /* its PyInterpreterState */
	uint64_t id;           /* 0 for the main one */
	/* Dicts; any may be 0 while it starts or ends. */
	uint64_t modules;
	uint64_t sysdict;
	uint64_t builtins;
	uint64_t interned; /* known after rs_py_read_objects() */
};

struct rs_py_thread {
	uint64_t state;     /* its PyThreadState */
	size_t interpreter; /* an index */
};

struct rs_py_type;

struct rs_py {
	struct rs_subject *subject;
	const struct rs_mirror *mirror;
	struct rs_probe *probe; /* if set, it does all the reading, and the mirror is empty */
	struct rs_heap *heap;   /* NULL with a probe */
	const struct rs_module *module; /* the program, or libpython */
	uint32_t version;               /* as sys.hexversion */
	struct rs_py_layout layout;     /* with what _Py_DebugOffsets says */
	uint64_t runtime;               /* &_PyRuntime */
	uint64_t type_type;             /* &PyType_Type */
	uint64_t none;                  /* &_Py_NoneStruct */
	struct {
		RS_ARRAY_OF(struct rs_py_interpreter); /* the main one first */
	} interpreters;
	struct {
		RS_ARRAY_OF(struct rs_py_thread);
	} threads;

	/* The rest is set by rs_py_read_objects(). */
	struct {
		RS_ARRAY_OF(struct rs_py_type *); /* by index */
	} types;
	struct rs_map type_at;                      /* from an address to its struct rs_py_type */
	uint64_t type_sieve[RS_PY_SIEVE_BITS / 64]; /* spares most look-ups of other words */
	struct rs_map names;                        /* the text that types point to */
	struct rs_map impostors; /* the starts of raw blocks that look like objects */
	/* From an object's address to an int32_t: what free-threaded threads count for it apart. */
	struct rs_map thread_counts;
};

/* Copies all of it, or gives false. */
static inline bool rs_py_read(const struct rs_py *py, uint64_t address, void *into, size_t length)
{
	return py->probe ? rs_probe_read(py->probe, address, into, length)
			 : rs_modules_read(py->subject->modules, address, into, length) == length;
}

/* The aligned word that holds any address, or 0. Static objects may lie in pages that were never
 * written and so come from the file; only one thread at a time may read those. */
static inline uint64_t rs_py_word(const struct rs_py *py, uint64_t address)
{
	uint64_t word = rs_mirror_word(py->mirror, address);

	if (word == 0 && (py->probe || rs_range_holds(py->module->data, address)))
		rs_py_read(py, rs_align_down(address, RS_WORD), &word, sizeof word);
	return word;
}

/* The same, shifted so that the byte at `address` is the lowest: cast it to get a smaller number.
 */
static inline uint64_t rs_py_bits(const struct rs_py *py, uint64_t address)
{
	return rs_py_word(py, address) >> address % RS_WORD * 8;
}

/* The bits of tp_flags that are the same in all versions. */
#define RS_PY_HEAP_TYPE (UINT64_C(1) << 9)
#define RS_PY_READY (UINT64_C(1) << 12)
#define RS_PY_HAS_GC (UINT64_C(1) << 14)
#define RS_PY_IS_INT (UINT64_C(1) << 24)
#define RS_PY_IS_LIST (UINT64_C(1) << 25)
#define RS_PY_IS_TUPLE (UINT64_C(1) << 26)
#define RS_PY_IS_BYTES (UINT64_C(1) << 27)
#define RS_PY_IS_STR (UINT64_C(1) << 28)
#define RS_PY_IS_DICT (UINT64_C(1) << 29)
#define RS_PY_IS_TYPE (UINT64_C(1) << 31)

/* Whether what is said to be an object has a type with one of these flags. Needs no heap. */
static inline bool rs_py_is(const struct rs_py *py, uint64_t object, uint64_t flags)
{
	uint64_t type = object ? rs_py_word(py, object + py->layout.ob_type) : 0;

	return type != 0 && (rs_py_word(py, type + py->layout.tp_flags) & flags);
}

/* A table of interned strings has at least so many. */
#define RS_PY_FEWEST_INTERNED 64

/* Whether `dict` is such a table. */
static inline bool rs_py_interned_by(const struct rs_py *py, uint64_t dict)
{
	for (size_t i = 0; i < py->interpreters.count; i++)
		if (py->interpreters.at[i].interned == dict)
			return true;
	return false;
}
