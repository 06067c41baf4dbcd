/* The pieces of a text report. They write to stdout. */
#pragma once

#include <stdint.h>

#include "cli/output/escape.h"

enum color_mode {
	COLOR_AUTO,
	COLOR_ALWAYS,
	COLOR_NEVER,
};

enum style {
	STYLE_PLAIN,
	STYLE_HEADING,
	STYLE_FAINT,
	STYLE_ADDRESS,
	STYLE_FUNCTION,
	STYLE_WARNING,
};

/* The columns that text_address() fills, for an address of user space. */
enum {
	ADDRESS_WIDTH = 14
};

void text_choose_color(enum color_mode mode);
void text_style(enum style style);

/* As text_escape(), in a style. */
size_t text_styled(enum style style, const char *text);
/* Goes from column `used` to column `width`, or one further if that is passed. */
void text_pad(size_t used, size_t width);

void text_address(uint64_t address);
/* These return the columns filled. */
size_t text_time(uint64_t since_1970_us);              /* 2025-01-31 23:59:59, in local time */
size_t text_size(uint64_t bytes);                      /* 1.5 MiB */
size_t text_size_column(uint64_t bytes, size_t width); /* at the right of `width` columns */

void text_duration(uint64_t microseconds); /* 1.5 ms */
size_t text_number_width(uint64_t number);
void text_number(uint64_t number, size_t width);   /* 1,500, at the right of `width` columns */
void text_count(uint64_t count, const char *noun); /* 1 root, 1,500 roots */
