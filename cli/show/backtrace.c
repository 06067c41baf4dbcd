#include "cli/show/backtrace.h"

#include <inttypes.h>

#include "base/util.h"
#include "cli/output/output.h"
#include "cli/output/text.h"

enum {
	FUNCTION_WIDTH = 32,
	MARK_WIDTH = 2
};

struct shown_callers shown_callers_of(const struct rootscan_backtrace *stack, uint64_t depth)
{
	size_t count = stack->caller_count;
	size_t first = stack->blamed - (stack->blamed > 0 && depth > 1);

	if (depth >= count)
		return (struct shown_callers){ 0, count };
	first = rs_min(first, count - depth);
	return (struct shown_callers){ first, first + depth };
}

char *caller_name(const struct rootscan_backtrace *stack, const struct rootscan_caller *caller)
{
	const char *module = stack->names + caller->module;

	if (stack->names[caller->function])
		return formatted("%s", stack->names + caller->function);
	return *module ? formatted("%s+0x%" PRIx64, basename(module), caller->module_offset)
		       : formatted("0x%" PRIx64, caller->address);
}

/* The file and line, or else what addr2line needs to find them. */
static char *place_of(const struct rootscan_backtrace *stack, const struct rootscan_caller *caller)
{
	const char *module = stack->names + caller->module;

	if (caller->line)
		return formatted("%s:%" PRIu32 "%s", stack->names + caller->file, caller->line,
				 caller->flags & ROOTSCAN_CALLER_INLINED ? " (inlined)" : "");
	if (*module && stack->names[caller->function])
		return formatted("%s+0x%" PRIx64, basename(module), caller->module_offset);
	return NULL;
}

void show_backtrace(const struct rootscan_backtrace *stack, uint64_t depth, size_t indent)
{
	struct shown_callers shown = shown_callers_of(stack, depth);

	for (size_t i = shown.first; i < shown.end; i++) {
		RS_AUTO_FREE char *name = caller_name(stack, &stack->callers[i]);
		RS_AUTO_FREE char *place = place_of(stack, &stack->callers[i]);
		bool blamed = i == stack->blamed;

		printf("%*s", (int)indent + MARK_WIDTH, blamed ? "> " : "");
		size_t used = text_styled(blamed ? STYLE_FUNCTION : STYLE_PLAIN, name);

		if (place) {
			text_pad(used + 1, FUNCTION_WIDTH);
			put_char(' ');
			text_styled(blamed ? STYLE_PLAIN : STYLE_FAINT, place);
		}
		put_char('\n');
	}
	if (shown.end == stack->caller_count && !stack->cut)
		return;
	text_pad(0, indent + MARK_WIDTH);
	text_styled_line(STYLE_FAINT,
			 shown.end < stack->caller_count ? "..." : "(further callers are unknown)");
}
