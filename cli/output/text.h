/* The pieces of a text report. Those that write do so to stdout. */
#pragma once

#include <stdint.h>

#include "base/phrase.h"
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
/* The same, as the end of a line. */
void text_styled_line(enum style style, const char *text);
/* Also leaves a blank line before. */
void text_heading(const char *title);
/* As printf(), but all is escaped, a line break too. The second then ends the line. */
void text_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define text_line(...) (text_print(__VA_ARGS__), (void)putchar('\n'))
/* Goes from column `used` to column `width`, or one further if that is passed. */
void text_pad(size_t used, size_t width);

void text_address(uint64_t address);
