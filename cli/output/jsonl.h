/* JSON Lines on stdout, written field by field and line by line. Keys and
 * types are the program's own, and need no escaping. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Until it is called with NULL, lines go to this stream of an HTML page. Strings are then labels,
 * and have no "<" that could end their element. */
void jsonl_embed(FILE *stream);

void jsonl_begin(const char *type);
void jsonl_end(void);

void jsonl_begin_object(const char *key);
void jsonl_end_object(void);
/* A list of objects. Each begins with jsonl_begin_item(), and ends like any other. */
void jsonl_begin_list(const char *key);
void jsonl_begin_item(void);
void jsonl_end_list(void);

/* Takes any bytes: those that are not UTF-8 become U+FFFD. */
void jsonl_string(const char *key, const char *value);
void jsonl_number(const char *key, uint64_t value);
void jsonl_signed(const char *key, int64_t value);
void jsonl_bool(const char *key, bool value);
/* As a string, since JSON's numbers lose bits above 53. */
void jsonl_hex(const char *key, uint64_t value);
void jsonl_wide_hex(const char *key, const uint64_t *words, unsigned bits);
void jsonl_hex_list(const char *key, const uint64_t *values, size_t count);
/* As a string with two hexadecimal digits for each. */
void jsonl_bytes(const char *key, const uint8_t *bytes, size_t count);

/* For a key that is not the program's own. A field with the key NULL must follow. */
void jsonl_foreign_key(const char *key);
