#include "base/phrase.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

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
	char digits[sizeof "18446744073709551615"];
	const char *end = digits + sprintf(digits, "%" PRIu64, number);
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
