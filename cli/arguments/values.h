/* The values of options and operands, as users type them. Spaces around a value and letter case
 * do not matter. A function gives false if the text is not wholly such a value. */
#pragma once

#include <stdbool.h>

#include "rootscan.h"

bool parse_id(const char *text, pid_t *id);          /* of a process or thread */
bool parse_hex(const char *text, uint64_t *value);   /* with or without 0x */
bool parse_limit(const char *text, uint64_t *limit); /* above zero; UINT64_MAX for "all" */
bool parse_duration(const char *text, uint64_t *microseconds);
bool parse_size(const char *text, uint64_t *bytes); /* K, KB and KiB are all 1024 */
bool parse_range(const char *text, struct rootscan_range *range);
bool parse_cold_end(const char *text, struct rootscan_cold_end *cold_end);
/* `choices` are words joined by "|". */
bool parse_choice(const char *text, const char *choices, unsigned *index);
