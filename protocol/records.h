/* The records of answers, each described once. records.c has their rows, and constants.c the names
 * of their constants. */
#pragma once

#include "protocol/fields.h"
#include "protocol/rootscan.h"

/* NULL for a type that this build does not know. */
const struct rs_table *rs_record_table(uint32_t kind);

extern const struct rs_constant rs_thread_flags[], rs_stack_kinds[], rs_sources[], rs_root_flags[],
	rs_states[], rs_reasons[], rs_weaknesses[], rs_gc_fields[], rs_gc_points[], rs_gc_bases[],
	rs_gc_slot_flags[], rs_gc_events[], rs_finding_kinds[], rs_object_kinds[],
	rs_member_kinds[], rs_moments[], rs_process_flags[];

/* The name of that value, or `unknown`: a newer library may know more. */
static inline const char *rs_constant_name(const struct rs_constant *constants, uint64_t value,
					   const char *unknown)
{
	const struct rs_constant *constant = rs_constant_of(constants, value);

	return constant && constant->name ? constant->name : unknown;
}
