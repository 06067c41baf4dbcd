/* Text from a target, made safe for a terminal. */
#pragma once

#include <stdio.h>

/* Writes any bytes so that a terminal shows them and obeys none. Returns the columns filled. */
size_t text_escape(FILE *stream, const char *text);
