#include "cli/output/text.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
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

/* At the right of `width` columns. */
static size_t put_scaled(uint64_t value, unsigned step, const char *const *units, size_t width)
{
	double scaled = (double)value;

	/* What would be rounded up to a whole step takes the next unit too. */
	for (; units[1] && scaled >= step - 0.05; units++)
		scaled /= step;
	return (size_t)printf("%*.*f %s", width ? (int)(width - 1 - strlen(*units)) : 0,
			      value >= step, scaled, *units);
}

size_t text_time(uint64_t since_1970_us)
{
	time_t seconds = (time_t)(since_1970_us / RS_SECOND);
	struct tm local = { 0 };
	char text[32];

	localtime_r(&seconds, &local);
	return fwrite_unlocked(text, 1, strftime(text, sizeof text, "%F %T", &local), stdout);
}

size_t text_size_column(uint64_t bytes, size_t width)
{
	return put_scaled(bytes, 1024,
			  (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL }, width);
}

size_t text_size(uint64_t bytes)
{
	return text_size_column(bytes, 0);
}

void text_duration(uint64_t microseconds)
{
	put_scaled(microseconds, 1000, (const char *const[]){ "us", "ms", "s", NULL }, 0);
}

size_t text_number_width(uint64_t number)
{
	size_t digits = 1;

	while ((number /= 10) != 0)
		digits++;
	return digits + (digits - 1) / 3;
}

void text_number(uint64_t number, size_t width)
{
	char digits[24];
	int length = snprintf(digits, sizeof digits, "%" PRIu64, number);

	for (size_t used = text_number_width(number); used < width; used++)
		put_char(' ');
	for (int i = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			put_char(',');
		put_char(digits[i]);
	}
}

void text_count(uint64_t count, const char *noun)
{
	text_number(count, 0);
	printf(" %s%s", noun, count == 1 ? "" : "s");
}
