/* The entries of a dict. Any word may be given as one, and none of these needs a heap. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

/* A PyDictKeysObject. An entry is a key and its value, after their hash unless all keys are str.
 * Deleted entries have neither. In a split table the values are elsewhere, in the same order. */
struct rs_py_keys {
	uint64_t first_key; /* its slot */
	uint64_t stride;
	uint64_t count;
};

/* Takes no entry that would reach beyond `end`. */
struct rs_py_keys rs_py_keys_at(const struct rs_py *py, uint64_t keys, uint64_t end);

static inline uint64_t rs_py_key_slot(const struct rs_py_keys *keys, uint64_t index)
{
	return keys->first_key + index * keys->stride;
}

/* The value under a str, or 0. It searches, and is meant for the dicts of modules and classes. */
uint64_t rs_py_dict_get(const struct rs_py *py, uint64_t dict, const char *key);
