/* The one way to read untrusted bytes: every step is checked against what is left. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct rs_cursor {
	const uint8_t *at;
	size_t left;
};

static inline struct rs_cursor rs_cursor_over(const void *bytes, size_t length)
{
	return (struct rs_cursor){ .at = bytes, .left = length };
}

static inline bool rs_cursor_take(struct rs_cursor *in, size_t length, struct rs_cursor *part)
{
	if (length > in->left)
		return false;
	*part = rs_cursor_over(in->at, length);
	if (length > 0)
		in->at += length;
	in->left -= length;
	return true;
}

static inline bool rs_cursor_skip(struct rs_cursor *in, size_t length)
{
	struct rs_cursor skipped;

	return rs_cursor_take(in, length, &skipped);
}

static inline bool rs_cursor_copy(struct rs_cursor *in, void *into, size_t length)
{
	struct rs_cursor part;

	if (!rs_cursor_take(in, length, &part))
		return false;
	if (length > 0)
		memcpy(into, part.at, length);
	return true;
}

static inline bool rs_cursor_u64(struct rs_cursor *in, uint64_t *value)
{
	return rs_cursor_copy(in, value, sizeof *value);
}

/* Takes what comes before the next `separator`, or all that is left, and skips the separator. */
bool rs_cursor_until(struct rs_cursor *in, char separator, struct rs_cursor *part);
/* Skips `text` if it comes next. */
static inline bool rs_cursor_literal(struct rs_cursor *in, const char *text)
{
	size_t length = strlen(text);

	return length <= in->left && memcmp(in->at, text, length) == 0 &&
	       rs_cursor_skip(in, length);
}

void rs_cursor_skip_blanks(struct rs_cursor *in);
/* Reads digits in base 8, 10 or 16, after any blanks. False if there is none or they overflow. */
bool rs_cursor_number(struct rs_cursor *in, unsigned base, uint64_t *value);
