#include "cli/arguments/values.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Reads a number that `end` follows. Returns where `end` is, or NULL. */
static const char *take_number(const char *text, int base, char end, uint64_t *value)
{
	char *rest;

	text = skip_spaces(text);
	/* strtoull would take a sign. */
	if (!isxdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &rest, base);
	if (errno != 0 || rest == text)
		return NULL;
	text = skip_spaces(rest);
	return *text == end ? text : NULL;
}

static bool is_id(uint64_t number)
{
	return number > 0 && number <= INT_MAX;
}

bool parse_id(const char *text, pid_t *id)
{
	uint64_t number;

	if (!take_number(text, 10, '\0', &number) || !is_id(number))
		return false;
	*id = (pid_t)number;
	return true;
}

bool parse_limit(const char *text, uint64_t *limit)
{
	unsigned index;

	*limit = UINT64_MAX;
	return parse_choice(text, "all", &index) ||
	       (take_number(text, 10, '\0', limit) && *limit > 0);
}

bool parse_hex(const char *text, uint64_t *value)
{
	return take_number(text, 16, '\0', value) != NULL;
}

/* A decimal number and one of `units`, each of which has its scale. */
static bool parse_quantity(const char *text, const char *units, const double *scales, size_t count,
			   uint64_t *value)
{
	unsigned unit;
	char *rest;

	text = skip_spaces(text);
	double amount = strtod(text, &rest);

	if (rest != text + strspn(text, "0123456789.") || !parse_choice(rest, units, &unit) ||
	    unit >= count)
		return false;
	amount *= scales[unit];
	if (amount < 1 || amount > 1e15)
		return false;
	*value = (uint64_t)(amount + 0.5);
	return true;
}

bool parse_duration(const char *text, uint64_t *microseconds)
{
	static const double scales[] = { 1, 1e3, 1e6, 60e6, 3600e6 };

	return parse_quantity(text, "us|ms|s|min|h", scales, RS_COUNT(scales), microseconds);
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const double scales[] = { 1, 0x1p10, 0x1p20, 0x1p30, 0x1p40 };

	return parse_quantity(text, "|K|M|G|T", scales, RS_COUNT(scales), bytes) ||
	       parse_quantity(text, "|Ki|Mi|Gi|Ti", scales, RS_COUNT(scales), bytes) ||
	       parse_quantity(text, "B|KB|MB|GB|TB", scales, RS_COUNT(scales), bytes) ||
	       parse_quantity(text, "B|KiB|MiB|GiB|TiB", scales, RS_COUNT(scales), bytes);
}

/* A figure with a point has been rounded, so it stands for all within a twentieth. */
static bool parse_shown_size(const char *text, const char *end, struct rootscan_range *sizes)
{
	char plain[64] = "";
	size_t length = 0;
	uint64_t bytes;

	for (; text < end && length < sizeof plain - 1; text++)
		if (*text != ',' || strspn(text + 1, "0123456789") != 3)
			plain[length++] = *text;
	char *word = strcasestr(plain, "bytes");

	if (word && !*skip_spaces(word + strlen("bytes")))
		word[1] = '\0';
	if (text < end || !parse_size(plain, &bytes))
		return false;
	uint64_t doubt = strchr(plain, '.') ? bytes / 20 : 0;

	*sizes = (struct rootscan_range){ bytes - doubt, bytes + doubt };
	return true;
}

bool parse_sizes(const char *text, struct rootscan_range *sizes)
{
	const char *word = strcasestr(text, "to");
	const char *between = word ? word : strchrnul(text, '-');
	struct rootscan_range last;

	if (!parse_shown_size(text, between, sizes))
		return false;
	if (!*between)
		return true;
	if (!parse_shown_size(between + (word ? 2 : 1), strchr(text, '\0'), &last))
		return false;
	sizes->end = last.end;
	return sizes->start <= sizes->end;
}

bool parse_percent(const char *text, uint64_t *millionths)
{
	static const double scales[] = { 1e4, 1e4 };

	return parse_quantity(text, "|%", scales, RS_COUNT(scales), millionths) &&
	       *millionths <= 1000000;
}

bool parse_range(const char *text, struct rootscan_range *range)
{
	const char *dash = take_number(text, 16, '-', &range->start);

	return dash && parse_hex(dash + 1, &range->end) && range->start < range->end;
}

bool parse_cold_end(const char *text, struct rootscan_cold_end *cold_end)
{
	const char *colon = take_number(text, 10, ':', &cold_end->tid);

	return colon && is_id(cold_end->tid) && parse_hex(colon + 1, &cold_end->address);
}

bool parse_choice(const char *text, const char *choices, unsigned *index)
{
	text = skip_spaces(text);
	for (unsigned at = 0; *choices; at++) {
		size_t length = strcspn(choices, "|");

		if (strncasecmp(text, choices, length) == 0 && !*skip_spaces(text + length)) {
			*index = at;
			return true;
		}
		choices += length + (choices[length] == '|');
	}
	return false;
}
