/* A site in one line. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "libheap/sites/sites.h"

__attribute__((format(printf, 2, 3))) static void say(char *message, const char *format, ...)
{
	size_t length = strlen(message);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message + length, RS_SITE_MESSAGE_SIZE - length, format, arguments);
	va_end(arguments);
}

static void say_caller(char *message, const struct rootscan_backtrace *stack, size_t index)
{
	const struct rootscan_caller *caller = &stack->callers[index];
	const char *function = stack->names + caller->function;

	if (*function)
		say(message, "%.200s%s (", function, strlen(function) > 200 ? "..." : "");
	if (caller->line)
		say(message, "%.100s:%" PRIu32, basename(stack->names + caller->file),
		    caller->line);
	else if (caller->module)
		say(message, "%.100s+0x%" PRIx64, basename(stack->names + caller->module),
		    caller->module_offset);
	else if (caller->file)
		say(message, "%.100s", basename(stack->names + caller->file));
	else
		say(message, "0x%" PRIx64, caller->address);
	if (*function)
		say(message, ")");
}

void rs_site_say(const struct rs_site *site, const struct rootscan_backtrace *stack,
		 bool has_culprit, char message[RS_SITE_MESSAGE_SIZE])
{
	static const char *const verdicts[RS_STATES] = {
		[RS_STATE_REACHABLE] = "kept by ",
		[RS_STATE_POSSIBLE] = "possibly leaked, or kept by ",
		[RS_STATE_INDIRECT] = "held only by a leak",
		[RS_STATE_LEAKED] = "leaked",
		[RS_STATE_SUPPRESSED] = "suppressed",
		[RS_STATE_GARBAGE] = "garbage",
	};
	size_t lined = stack->blamed;

	*message = '\0';
	say(message, "%s%s, allocated ", verdicts[site->key.state], site->key.owner);
	if (stack->caller_count == 0) {
		say(message, "by unknown calls");
	} else {
		say(message, has_culprit || !stack->cut ? "at " : "by an unseen caller of ");
		say_caller(message, stack, stack->blamed);
	}
	/* Within a library that has no lines, the call of that is something to change. */
	while (lined < stack->caller_count && stack->callers[lined].line == 0)
		lined++;
	if (has_culprit && lined > stack->blamed && lined < stack->caller_count) {
		say(message, ", below ");
		say_caller(message, stack, lined);
	}
	for (char *at = message; *at; at++)
		if ((uint8_t)*at < ' ')
			*at = ' ';
}
