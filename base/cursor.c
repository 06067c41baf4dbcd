#include "base/cursor.h"

bool rs_cursor_until(struct rs_cursor *in, char separator, struct rs_cursor *part)
{
	if (in->left == 0)
		return false;
	const uint8_t *found = memchr(in->at, separator, in->left);

	return rs_cursor_take(in, found ? (size_t)(found - in->at) : in->left, part) &&
	       rs_cursor_skip(in, found ? 1 : 0);
}

void rs_cursor_skip_blanks(struct rs_cursor *in)
{
	size_t length = 0;

	while (length < in->left && (in->at[length] == ' ' || in->at[length] == '\t'))
		length++;
	rs_cursor_skip(in, length);
}

static unsigned digit_value(uint8_t character)
{
	if (character >= '0' && character <= '9')
		return (unsigned)character - '0';
	if (character >= 'a' && character <= 'f')
		return (unsigned)character - 'a' + 10;
	return UINT8_MAX;
}

bool rs_cursor_number(struct rs_cursor *in, unsigned base, uint64_t *value)
{
	rs_cursor_skip_blanks(in);
	uint64_t number = 0; /* apart from `*value`, which could be any of the bytes */
	size_t length = 0;
	bool fits = true;

	for (unsigned digit;
	     fits && length < in->left && (digit = digit_value(in->at[length])) < base; length++)
		fits = !__builtin_mul_overflow(number, base, &number) &&
		       !__builtin_add_overflow(number, digit, &number);
	*value = number;
	return fits && length > 0 && rs_cursor_skip(in, length);
}
