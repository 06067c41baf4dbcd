/* Whether a method's name is one that a user has asked for. */
#pragma once

#include <stdbool.h>

/* A pattern matches the end of a name from any dot on, with or without the name's type arguments.
 * "*" is any text. Letter case, spaces and the "`2" of a generic type do not matter, and "+" and
 * "::" are dots. */
bool rs_clr_name_matches(const char *pattern, const char *name);

/* The same without the pattern's type arguments, for a name that lacks them. */
bool rs_clr_name_may_match(const char *pattern, const char *name);
