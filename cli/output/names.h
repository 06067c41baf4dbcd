/* The words for the library's constants, the same in text and in JSON. */
#pragma once

#include "protocol/records.h"

static inline const char *source_name(uint32_t source)
{
	return rs_constant_name(rs_sources, source, "unknown");
}

static inline const char *state_name(uint32_t state)
{
	return rs_constant_name(rs_states, state, "unknown");
}
