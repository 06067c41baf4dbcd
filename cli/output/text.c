#include "cli/output/text.h"

#include <string.h>

#include "base/clock.h"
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

static struct phrase as_scaled(uint64_t value, unsigned step, const char *const *units)
{
	double scaled = (double)value;
	struct phrase phrase;

	/* What would be rounded up to a whole step takes the next unit too. */
	for (; units[1] && scaled >= step - 0.05; units++)
		scaled /= step;
	snprintf(phrase.text, sizeof phrase.text, "%.*f %s", value >= step, scaled, *units);
	return phrase;
}

struct phrase as_time(uint64_t since_1970_us)
{
	time_t seconds = (time_t)(since_1970_us / RS_SECOND);
	struct tm local = { 0 };
	struct phrase phrase;

	localtime_r(&seconds, &local);
	strftime(phrase.text, sizeof phrase.text, "%F %T", &local);
	return phrase;
}

struct phrase as_size(uint64_t bytes)
{
	return as_scaled(bytes, 1024,
			 (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
}

struct phrase as_duration(uint64_t microseconds)
{
	return as_scaled(microseconds, 1000, (const char *const[]){ "us", "ms", "s", NULL });
}

struct phrase as_number(uint64_t number)
{
	char digits[NUMBER_SIZE];
	const char *end = format_decimal(digits, number);
	struct phrase phrase = { "" };
	char *at = phrase.text;

	for (const char *digit = digits; digit < end; digit++) {
		if (digit > digits && (end - digit) % 3 == 0)
			*at++ = ',';
		*at++ = *digit;
	}
	return phrase;
}

struct phrase as_count(uint64_t count, const char *noun)
{
	struct phrase phrase = as_number(count);
	size_t used = strlen(phrase.text);

	snprintf(phrase.text + used, sizeof phrase.text - used, " %s%s", noun,
		 count == 1 ? "" : "s");
	return phrase;
}
