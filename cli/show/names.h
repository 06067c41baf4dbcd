/* The words for the library's constants, the same in text and in JSON. */
#pragma once

#include <stdint.h>

const char *stack_kind_name(uint32_t kind);
const char *source_name(uint32_t source);
const char *state_name(uint32_t state);
const char *reason_name(uint32_t reason);
/* For text alone: the kind of pointer. */
const char *reason_meaning(uint32_t reason);
