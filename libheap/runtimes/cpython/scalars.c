#include "libheap/runtimes/cpython/scalars.h"

#include "libheap/types/literals.h"

enum {
	DIGIT_BITS = 30,
	TAGGED_INTS_MINOR = 12, /* from then on the sign is in the two lowest bits of the size */
	TAG_BITS = 3,
	TAG_NEGATIVE = 2,
	/* In words, after the length. */
	BYTEARRAY_START = 3,
	ARRAY_ITEMS = 1,
	ARRAY_FORMAT = 3, /* which has a letter, and then the size of an item as an int */
};

bool rs_py_str(const struct rs_py *py, uint64_t object, struct rs_py_str *str)
{
	const struct rs_py_layout *layout = &py->layout;

	if (!rs_py_is(py, object, RS_PY_IS_STR))
		return false;
	uint64_t state = rs_py_word(py, object + layout->str_state);
	uint64_t form = state >> layout->str_kind_bit; /* three bits of width, and two flags */

	*str = (struct rs_py_str){ .length = rs_py_word(py, object + layout->str_length),
				   .width = form & 7,
				   .compact = form & 8,
				   .ascii = form & 16,
				   .interned = state & 3 };
	if (str->compact)
		str->data =
			object + (str->ascii ? layout->str_ascii_size : layout->str_compact_size);
	else
		str->data = rs_py_word(py, object + layout->str_compact_size);
	return (str->width == 1 || str->width == 2 || str->width == 4) &&
	       str->length >> RS_ADDRESS_BITS == 0;
}

static uint32_t character_at(const struct rs_py *py, const struct rs_py_str *str, uint64_t index)
{
	return (uint32_t)rs_py_bits(py, str->data + index * str->width) &
	       UINT32_MAX >> (32 - 8 * str->width);
}

bool rs_py_text(const struct rs_py *py, uint64_t object, char *text, size_t size)
{
	struct rs_py_str str;
	bool valid = rs_py_str(py, object, &str);
	size_t used = 0;

	text[0] = '\0';
	for (uint64_t i = 0; valid && i < str.length; i++)
		if (!rs_append_character(text, size, &used, character_at(py, &str, i)))
			break;
	return valid;
}

bool rs_py_text_is(const struct rs_py *py, uint64_t object, const char *ascii)
{
	struct rs_py_str str;
	bool same = rs_py_str(py, object, &str) && str.length == strlen(ascii);

	for (uint64_t i = 0; same && i < str.length; i++)
		same = character_at(py, &str, i) == (uint8_t)ascii[i];
	return same;
}

bool rs_py_bytes(const struct rs_py *py, uint64_t object, struct rs_range *contents)
{
	contents->start = object + py->layout.bytes_data;
	contents->end = contents->start + rs_py_word(py, object + py->layout.ob_size);
	return rs_py_is(py, object, RS_PY_IS_BYTES) && contents->end >= contents->start;
}

bool rs_py_data(const struct rs_py *py, const struct rs_py_object *object,
		struct rs_range *contents)
{
	uint64_t length = object->address + py->layout.ob_size;
	uint32_t item_size = 1;

	switch (object->type->kind) {
	case RS_PY_BYTES:
		return rs_py_bytes(py, object->address, contents);
	case RS_PY_BYTEARRAY:
		contents->start = rs_py_word(py, length + BYTEARRAY_START * RS_WORD);
		break;
	case RS_PY_ARRAY:
		contents->start = rs_py_word(py, length + ARRAY_ITEMS * RS_WORD);
		if (!rs_py_read(py, rs_py_word(py, length + ARRAY_FORMAT * RS_WORD) + sizeof(int),
				&item_size, sizeof item_size))
			return false;
		break;
	default:
		return false;
	}
	contents->end = contents->start + rs_py_word(py, length) * item_size;
	return contents->end >= contents->start;
}

static bool is_negative(const struct rs_py *py, uint64_t size)
{
	return py->layout.minor >= TAGGED_INTS_MINOR ? (size & 3) == TAG_NEGATIVE
						     : (int64_t)size < 0;
}

uint64_t rs_py_digit_count(const struct rs_py *py, uint64_t object)
{
	uint64_t size = rs_py_word(py, object + py->layout.ob_size);

	if (py->layout.minor >= TAGGED_INTS_MINOR)
		return size >> TAG_BITS;
	return is_negative(py, size) ? -size : size;
}

bool rs_py_int(const struct rs_py *py, uint64_t object, int64_t *value)
{
	uint64_t count = rs_py_digit_count(py, object);
	uint64_t magnitude = 0;

	if (!rs_py_is(py, object, RS_PY_IS_INT) || count > 3)
		return false;
	while (count-- > 0) {
		uint64_t digit = rs_py_bits(py, object + py->layout.int_digits + 4 * count);

		if (magnitude >> (63 - DIGIT_BITS) != 0)
			return false;
		magnitude = magnitude << DIGIT_BITS | (digit & ((1U << DIGIT_BITS) - 1));
	}
	*value = is_negative(py, rs_py_word(py, object + py->layout.ob_size)) ? -(int64_t)magnitude
									      : (int64_t)magnitude;
	return true;
}
