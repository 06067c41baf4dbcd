#include "cli/output/escape.h"

#include <stdbool.h>
#include <string.h>
#include <wchar.h>

#include "base/util.h"

/* The C library calls these printable, but they reorder or hide the text around them. */
static bool is_deceptive(wchar_t character)
{
	static const struct {
		wchar_t first;
		wchar_t last;
	} ranges[] = {
		{ 0x061c, 0x061c }, { 0x200b, 0x200f }, { 0x2028, 0x202e },   { 0x2060, 0x206f },
		{ 0xfeff, 0xfeff }, { 0xfff9, 0xfffb }, { 0xe0000, 0xe007f },
	};

	for (size_t i = 0; i < RS_COUNT(ranges); i++)
		if (character >= ranges[i].first && character <= ranges[i].last)
			return true;
	return false;
}

/* The length of the character at `text`, or 0 if it is not safe to show in the user's locale. */
static size_t measure_character(const char *text, size_t *columns)
{
	mbstate_t state = { 0 };
	wchar_t character;
	size_t available = strnlen(text, MB_CUR_MAX);
	size_t length = mbrtowc(&character, text, available, &state);

	if (length > available || is_deceptive(character))
		return 0;
	int width = wcwidth(character);

	if (width < 0)
		return 0;
	*columns += (size_t)width;
	return length;
}

size_t text_escape(FILE *stream, const char *text)
{
	size_t columns = 0;

	while (*text) {
		size_t length = 0;

		while (text[length] >= ' ' && text[length] <= '~' && text[length] != '\\')
			length++;
		columns += length;
		if (length == 0 && *text != '\\')
			length = measure_character(text, &columns);
		if (length > 0) {
			fwrite_unlocked(text, 1, length, stream);
			text += length;
		} else {
			fprintf(stream, "\\x%02x", (unsigned char)*text++);
			columns += 4;
		}
	}
	return columns;
}
