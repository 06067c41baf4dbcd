#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void rs_error_set(struct rs_error *err, enum rs_status code, int os_error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err->message, sizeof err->message, format, arguments);
	va_end(arguments);
	err->code = code;
	if (os_error != 0) {
		/* Not strerror, whose translation takes a lock that a held thread may own. */
		const char *cause = strerrordesc_np(os_error);
		size_t used = strlen(err->message);

		snprintf(err->message + used, sizeof err->message - used, ": %s%s",
			 cause ? cause : "unknown error",
			 os_error == EMFILE ? "; " RS_FIX_DESCRIPTORS : "");
	}
}
