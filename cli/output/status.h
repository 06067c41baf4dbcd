/* Exit statuses, and the one line on stderr that explains a failure. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

enum exit_status {
	EXIT_DONE = 0,
	EXIT_LEAKS = 1,
	EXIT_DIFFERENT = 1, /* of replay */
	EXIT_USAGE = 2,
	EXIT_FAILED = 3,
	EXIT_INCOMPLETE = 4,
};

/* Otherwise there is a report, though it may be incomplete. */
static inline bool is_failure(enum exit_status status)
{
	return status == EXIT_USAGE || status == EXIT_FAILED;
}

/* Prints the message, escaped for a terminal, and returns `status`. */
enum exit_status fail(enum exit_status status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* From now on such messages begin with this name, which must last; or with none, if it is NULL. */
void failures_concern(const char *name);
/* While they are hushed, the caller is to tell of failures itself. */
void failures_hush(bool hush);
/* The last such message, or its start. */
const char *last_failure(void);
/* What to do about an errno value that has one remedy wherever it comes, or else `otherwise`. */
const char *fix_for(int reason, const char *otherwise);
_Noreturn void exit_out_of_memory(void);

/* Ends the program unless an allocation has succeeded. */
static inline bool need_memory(bool allocated)
{
	if (!allocated)
		exit_out_of_memory();
	return true;
}

/* The same for one that gives a pointer, which it passes on. */
static inline void *must_get(void *memory)
{
	need_memory(memory != NULL);
	return memory;
}

/* As asprintf(), but they cannot fail. The caller frees the text. */
char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *vformatted(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
