#include "base/cursor.h"

bool rs_cursor_until(struct rs_cursor *in, char separator, struct rs_cursor *part)
{
	if (in->left == 0)
		return false;
	const uint8_t *found = memchr(in->at, separator, in->left);

	return rs_cursor_take(in, found ? (size_t)(found - in->at) : in->left, part) &&
	       rs_cursor_skip(in, found ? 1 : 0);
}

bool rs_cursor_literal(struct rs_cursor *in, const char *text)
{
	size_t length = strlen(text);

	return length <= in->left && memcmp(in->at, text, length) == 0 &&
	       rs_cursor_skip(in, length);
}

void rs_cursor_skip_blanks(struct rs_cursor *in)
{
	while (in->left > 0 && (*in->at == ' ' || *in->at == '\t'))
		rs_cursor_skip(in, 1);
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
	size_t before = in->left;

	for (*value = 0; in->left > 0 && digit_value(*in->at) < base; rs_cursor_skip(in, 1))
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit_value(*in->at), value))
			return false;
	return in->left < before;
}
