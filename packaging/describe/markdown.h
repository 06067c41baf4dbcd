/* The pieces of the pages in docs/reference/. */
#pragma once

#include <stdio.h>

static inline void put_title(const char *title, const char *source, const char *introduction)
{
	printf("<!-- `make docs` writes this page from %s. -->\n# %s\n\n%s", source, title,
	       introduction);
}

/* Any text, within a table's cell. */
static inline void put_cell(const char *text)
{
	for (; *text; text++) {
		if (*text == '|')
			putchar('\\');
		putchar(*text == '\n' ? ' ' : *text);
	}
}
