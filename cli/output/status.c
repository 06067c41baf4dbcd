#include "cli/output/status.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cli/output/escape.h"

static char last_message[1024];
static const char *subject;
static bool hushed;

void failures_hush(bool hush)
{
	hushed = hush;
}

void failures_concern(const char *name)
{
	subject = name;
}

const char *last_failure(void)
{
	return last_message;
}

enum exit_status fail(enum exit_status status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *message = vformatted(format, arguments);

	va_end(arguments);
	snprintf(last_message, sizeof last_message, "%s", message);
	if (hushed && status != EXIT_DONE) {
		free(message);
		return status;
	}
	/* Where both streams go to one place, the message follows what was reported. */
	fflush(stdout);
	fputs("rootscan: ", stderr);
	if (subject && !strstr(message, subject)) {
		text_escape(stderr, subject);
		fputs(": ", stderr);
	}
	text_escape(stderr, message);
	fputc('\n', stderr);
	free(message);
	return status;
}

const char *fix_for(int reason, const char *otherwise)
{
	if (reason == ENOSPC || reason == EDQUOT)
		return "free some space, or choose another disk";
	return reason == EMFILE ? RS_FIX_DESCRIPTORS : otherwise;
}

_Noreturn void exit_out_of_memory(void)
{
	fputs("rootscan: out of memory; free some, or raise rootscan's memory limit\n", stderr);
	exit(EXIT_FAILED);
}

char *vformatted(const char *format, va_list arguments)
{
	char *text;

	need_memory(vasprintf(&text, format, arguments) >= 0);
	return text;
}

char *formatted(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = vformatted(format, arguments);

	va_end(arguments);
	return text;
}
