#include "protocol/stack_names.h"

#include "base/util.h"

#define OPERATOR "operator"

/* Of the name of an operator, whose signs are no brackets; or 0. */
static size_t operator_length(const char *text)
{
	if (!RS_BEGINS(text, OPERATOR))
		return 0;
	const char *signs = text + strlen(OPERATOR);

	if (*signs == ' ')
		return strcspn(text, "(<");
	return strlen(OPERATOR) +
	       (RS_BEGINS(signs, "()", "[]") ? 2 : strspn(signs, "<>=+-*/%&|^!~,"));
}

void rs_plain_name(const char *function, char plain[RS_PLAIN_NAME_SIZE])
{
	size_t length = 0;
	size_t depth = 0;

	for (const char *at = function; *at && (depth > 0 || *at != '.');) {
		size_t kept = depth == 0 && (length == 0 || plain[length - 1] == ':')
				      ? operator_length(at)
				      : 0;

		if (kept == 0 && strchr("<([", *at))
			depth++;
		else if (depth > 0)
			depth -= strchr(")]", *at) || (*at == '>' && at[-1] != '-');
		else if (*at == ' ' && at > function && at[-1] == ')')
			at += strcspn(at, ":") - 1; /* qualifiers */
		else if (*at == ' ' && at[1] != '<' && at[1] != '[')
			length = 0; /* that was the return type */
		else if (*at != ' ' && (*at != ':' || length > 0))
			kept = rs_max(kept, 1);
		size_t fitting = rs_min(kept, RS_PLAIN_NAME_SIZE - 1 - length);

		memcpy(plain + length, at, fitting);
		length += fitting;
		at += rs_max(kept, 1);
	}
	plain[length] = '\0';
}

/* Their names depend on the release, and on which debug files are installed. */
static bool is_standard(const char *function, const char *plain, const char *module)
{
	return RS_BEGINS(module, "libc.", "libc-2.", "ld-", "libpthread", "libstdc++", "libc++") ||
	       RS_BEGINS(plain, "std::", "__gnu_cxx::", "alloc::", "core::", "__rust_", "__rdl_") ||
	       RS_BEGINS(function, "<std::", "<alloc::", "<core::");
}

bool rs_stack_chain(const struct rootscan_backtrace *stack, size_t most, char chain[RS_CHAIN_SIZE])
{
	char *end = chain;
	char plain[RS_PLAIN_NAME_SIZE] = "";
	bool named = true;

	for (size_t i = 0; i < stack->caller_count && strcmp(plain, "main") != 0; i++) {
		const char *function = stack->names + stack->callers[i].function;
		const char *module = basename(stack->names + stack->callers[i].module);

		rs_plain_name(function, plain);
		if (is_standard(function, plain, module))
			continue;
		if (end > chain)
			*end++ = ';';
		if (most-- == 0 || end + RS_PLAIN_NAME_SIZE >= chain + RS_CHAIN_SIZE)
			break;
		const char *name = *plain ? plain : *module ? module : "?";

		named &= name == plain;
		end = mempcpy(end, name, strnlen(name, RS_PLAIN_NAME_SIZE - 1));
	}
	*end = '\0';
	return named && end > chain;
}
