#include "daemon/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/write_all.h"

enum {
	LONGEST = 1000,
	ESCAPED_BYTE = 4
};

int rs_log(const char *format, ...)
{
	char text[LONGEST];
	char line[LONGEST * ESCAPED_BYTE + 16];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);

	size_t length = (size_t)snprintf(line, sizeof line, "rootscand: ");

	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at >= ' ' && *at <= '~')
			line[length++] = (char)*at;
		else
			length += (size_t)snprintf(line + length, sizeof line - length, "\\x%02x",
						   *at);
	}
	line[length++] = '\n';
	/* One write, so that the lines of several processes do not mix. */
	return rs_write_all(STDERR_FILENO, line, length);
}
