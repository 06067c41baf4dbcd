/* The causes of growth, as `diff` and `watch` print them. */
#pragma once

#include "cli/show/growth/causes.h"

/* What grows, as the subject of a sentence. The caller frees it. */
char *cause_title(const struct cause *cause);
const char *cause_kind(const struct cause *cause);
/* One line: what grows, and how fast. */
void show_cause_line(const struct causes *causes, const struct cause *cause);
/* Up to `top` of them, numbered, with what to do. Those far below the first are left out. */
void show_causes(const struct causes *causes, uint64_t top);
/* Begins a record, for the caller to add to and end. */
void show_json_cause(const struct causes *causes, const struct cause *cause);
