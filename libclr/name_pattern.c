#include "libclr/name_pattern.h"

#include <ctype.h>
#include <string.h>

enum {
	LONGEST = 2048
};

/* The compiler's own names, such as "<Main>$", have their bracket after a dot or another. */
static bool opens_arguments(const char *text, const char *at)
{
	return *at == '<' && at > text && !strchr(".+:<", at[-1]);
}

static void normalise(const char *text, bool with_arguments, char into[LONGEST])
{
	size_t length = 0, depth = 0;

	for (const char *at = text; *at && length + 1 < LONGEST; at++) {
		if (depth > 0 || (!with_arguments && opens_arguments(text, at))) {
			depth += *at == '<';
			depth -= *at == '>';
		} else if (*at == '`') {
			at += strspn(at + 1, "0123456789");
		} else if (*at == '+' || *at == ':') {
			at += at[0] == ':' && at[1] == ':';
			into[length++] = '.';
		} else if (*at != ' ') {
			into[length++] = (char)tolower((unsigned char)*at);
		}
	}
	into[length] = '\0';
}

/* Only the last star needs to be tried again. */
static bool matches_whole(const char *pattern, const char *name)
{
	const char *after_star = NULL, *star_end = NULL;

	while (*name) {
		if (*pattern == '*') {
			after_star = ++pattern;
			star_end = name;
		} else if (*pattern == *name) {
			pattern++;
			name++;
		} else if (after_star) {
			pattern = after_star;
			name = ++star_end;
		} else {
			return false;
		}
	}
	return pattern[strspn(pattern, "*")] == '\0';
}

static bool matches_end(const char *pattern, const char *name, bool with_arguments)
{
	char wanted[LONGEST], whole[LONGEST];

	normalise(pattern, with_arguments, wanted);
	normalise(name, with_arguments, whole);
	for (const char *at = whole; *at; at++)
		if ((at == whole || at[-1] == '.') && matches_whole(wanted, at))
			return true;
	return false;
}

bool rs_clr_name_may_match(const char *pattern, const char *name)
{
	return matches_end(pattern, name, false);
}

bool rs_clr_name_matches(const char *pattern, const char *name)
{
	for (const char *at = pattern; *at; at++)
		if (opens_arguments(pattern, at))
			return matches_end(pattern, name, true);
	return matches_end(pattern, name, false);
}
