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
/* "56", "1K-4K" or, as reports have it, "1,016 bytes" or "24 B to 1.5 KiB". Both ends count. */
bool parse_sizes(const char *text, struct rootscan_range *sizes);
bool parse_percent(const char *text, uint64_t *millionths); /* with or without its sign */
bool parse_range(const char *text, struct rootscan_range *range);
bool parse_cold_end(const char *text, struct rootscan_cold_end *cold_end);
/* `choices` are words joined by "|". */
bool parse_choice(const char *text, const char *choices, unsigned *index);
