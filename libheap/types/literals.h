/* What runtimes share in writing values down. */
#pragma once

#include "libheap/types/naming.h"

/* Appends UTF-8 to the `*used` bytes of `text`, and a NUL. What is no character, or is a NUL
 * itself, becomes U+FFFD. False if it does not fit. */
bool rs_append_character(char *text, size_t size, size_t *used, uint32_t code);

/* With no more digits than it takes to read the same number back. */
void rs_write_double(double value, char *text, size_t size);

/* As text if they begin with that, and else the first few in hexadecimal. */
void rs_express_bytes(struct rs_modules *modules, struct rs_range range,
		      struct rs_literal *literal);
