/* Standard output: fast writing, and what happens when it fails. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "cli/output/status.h"

void output_start(void);

/* For a child: gives back the signals that output_start() ignores. */
void output_restore_signals(void);

/* From the first to the second, output is kept in a temporary file. False, with errno, if there
 * can be none. Meanwhile, all that was written since a mark can be taken back. */
bool output_hold(void);
void output_release(void);
uint64_t output_mark(void);
void output_rewind(uint64_t mark);

/* Gives 0, or the errno value of the first write that failed. */
int output_flush(void);

/* Call it after each record, so that a report ends as soon as it cannot be written. */
bool output_failed(void);

/* Closes stdout, and returns `status` if all was written. If the reader has gone, the program
 * ends by SIGPIPE, as any filter does. */
enum exit_status output_finish(enum exit_status status);

static inline void put_char(char character)
{
	putchar_unlocked(character);
}

static inline void put_string(const char *string)
{
	fputs_unlocked(string, stdout);
}

enum {
	NUMBER_SIZE = 128 /* the digits of the widest register */
};

/* These are several times faster than printf, which shows with millions of records. They write at
 * most NUMBER_SIZE characters and no NUL, and give their end. */
char *format_decimal(char *at, uint64_t value);
/* Without a prefix, filled with zeros to at least `digits` digits, of 16 at most. */
char *format_hex(char *at, uint64_t value, unsigned digits);
/* A number of any width, given with its least significant word first. */
char *format_wide_hex(char *at, const uint64_t *words, unsigned bits);

static inline void put_span(const char *start, const char *end)
{
	fwrite_unlocked(start, 1, (size_t)(end - start), stdout);
}
