/* The values of str, bytes and int, and of their subclasses. Any word may be given as an object,
 * and none of these needs a heap. */
#pragma once

#include "libheap/runtimes/cpython/object.h"

struct rs_py_str {
	uint64_t data;
	uint64_t length; /* in characters */
	unsigned width;  /* of one: 1, 2 or 4 bytes */
	bool compact;    /* the data follow the header */
	bool ascii;
	bool interned;
};

/* False if it is no str. */
bool rs_py_str(const struct rs_py *py, uint64_t object, struct rs_py_str *str);
/* Writes as many whole characters as fit, in UTF-8, and a NUL; a NUL among them or a surrogate
 * becomes U+FFFD. `size` is not 0. False, with "", if it is no str. */
bool rs_py_text(const struct rs_py *py, uint64_t object, char *text, size_t size);
bool rs_py_text_is(const struct rs_py *py, uint64_t object, const char *ascii);

/* Where the contents lie, for rs_py_read(). False if it is no bytes. */
bool rs_py_bytes(const struct rs_py *py, uint64_t object, struct rs_range *contents);

/* Likewise of a bytes, a bytearray or an array. */
bool rs_py_data(const struct rs_py *py, const struct rs_py_object *object,
		struct rs_range *contents);

/* The number of an int's 30-bit digits. */
uint64_t rs_py_digit_count(const struct rs_py *py, uint64_t object);
/* False if it is no int, or needs more than 63 bits. */
bool rs_py_int(const struct rs_py *py, uint64_t object, int64_t *value);
