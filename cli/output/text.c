#include "cli/output/text.h"

#include <string.h>

#include "base/util.h"
#include "cli/output/output.h"

static bool colored;

void text_choose_color(enum color_mode mode)
{
	const char *no_color = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	bool wanted = !(no_color && *no_color) && !(terminal && strcmp(terminal, "dumb") == 0);

	colored = mode == COLOR_ALWAYS || (mode == COLOR_AUTO && wanted && isatty(STDOUT_FILENO));
}

void text_style(enum style style)
{
	static const char *const sequences[] = {
		[STYLE_PLAIN] = "\033[0m",     [STYLE_HEADING] = "\033[1m",
		[STYLE_FAINT] = "\033[2m",     [STYLE_ADDRESS] = "\033[36m",
		[STYLE_FUNCTION] = "\033[32m", [STYLE_WARNING] = "\033[1;33m",
	};

	if (colored)
		put_string(sequences[style]);
}

size_t text_styled(enum style style, const char *text)
{
	text_style(style);
	size_t columns = text_escape(stdout, text);

	text_style(STYLE_PLAIN);
	return columns;
}

void text_styled_line(enum style style, const char *text)
{
	text_styled(style, text);
	put_char('\n');
}

void text_heading(const char *title)
{
	put_char('\n');
	text_styled_line(STYLE_HEADING, title);
}

void text_print(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RS_AUTO_FREE char *text = vformatted(format, arguments);

	va_end(arguments);
	text_escape(stdout, text);
}

void text_pad(size_t used, size_t width)
{
	do
		put_char(' ');
	while (++used < width);
}

void text_address(uint64_t address)
{
	char digits[NUMBER_SIZE];

	text_style(STYLE_ADDRESS);
	put_string("0x");
	put_span(digits, format_hex(digits, address, ADDRESS_WIDTH - 2));
	text_style(STYLE_PLAIN);
}
