/* The output of `rootscan --json`. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* An array with one object for each line. */
json_t *parse_json_lines(const char *text);

/* An array of the records whose "type" is this. */
json_t *records_of_type(const json_t *records, const char *type);

/* The last record, which must be the summary. */
json_t *summary_of(const json_t *records);

/* Fields, which must exist and have the right type. */
const char *text_field(const json_t *record, const char *name);
int64_t number_field(const json_t *record, const char *name);
uint64_t address_field(const json_t *record, const char *name);
