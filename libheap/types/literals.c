#include "libheap/types/literals.h"

#include <ctype.h>
#include <stdio.h>

#include "base/phrase.h"

enum {
	REPLACEMENT = 0xfffd,
	SHOWN_BYTES = 12,
};

bool rs_append_character(char *text, size_t size, size_t *used, uint32_t code)
{
	if (code == 0 || (code >= 0xd800 && code < 0xe000) || code > 0x10ffff)
		code = REPLACEMENT;
	size_t count = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
	uint8_t *bytes = (uint8_t *)text + *used;

	if (count >= size - *used)
		return false;
	for (size_t i = count - 1; i > 0; i--, code >>= 6)
		bytes[i] = (uint8_t)(0x80 | (code & 0x3f));
	bytes[0] = (uint8_t)(count == 1 ? code : code | 0xff00U >> count);
	text[ *used += count] = '\0';
	return true;
}

void rs_write_double(double value, char *text, size_t size)
{
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, size, "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
}

void rs_express_bytes(struct rs_modules *modules, struct rs_range range, struct rs_literal *literal)
{
	uint8_t *text = (uint8_t *)literal->text;
	char digits[3 * SHOWN_BYTES + 1] = "";
	size_t count = rs_modules_read(modules, range.start, text,
				       rs_min(rs_range_size(range), literal->size - 1));
	size_t shown = rs_min(count, SHOWN_BYTES);
	size_t length = 0;

	while (length < count && (isprint(text[length]) || isspace(text[length])))
		length++;
	literal->is_text = length >= shown;
	literal->cut = length < rs_range_size(range);
	if (literal->is_text) {
		text[length] = '\0';
		return;
	}
	for (size_t i = 0; i < shown; i++)
		snprintf(digits + 3 * i, sizeof digits - 3 * i, " %02x", text[i]);
	snprintf(literal->text, literal->size, "<%s:%s%s>",
		 as_count(rs_range_size(range), "byte").text, digits,
		 shown < rs_range_size(range) ? " ..." : "");
}
