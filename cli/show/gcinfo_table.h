/* What the two forms of `gcinfo` share: the table that is being shown, and the names of its parts.
 */
#pragma once

#include "cli/show/copies.h"
#include "protocol/records.h"

struct gc_table {
	struct rootscan_gc_method method;
	struct {
		RS_ARRAY_OF(struct rootscan_gc_slot);
	} slots;
	struct copies copies;
};

/* A method begins a new table, and a slot joins it. */
void gc_table_take(struct gc_table *table, const struct rootscan_record *record);

/* "0110", in the order in which they are read. Free it. */
char *gc_table_bits(const struct gc_table *table, uint32_t first, uint32_t count);

/* NULL if the table has no such slot. */
const struct rootscan_gc_slot *gc_table_slot(const struct gc_table *table, uint32_t index);

enum {
	GC_PLACE_SIZE = 32
};

/* "rbx" or "[rbp-0x18]". Returns `text`. */
const char *gc_slot_place(const struct rootscan_gc_slot *slot, char text[GC_PLACE_SIZE]);
const char *gc_register_name(uint32_t reg);

/* NULL for what this release does not know. */
static inline const char *gc_field_name(uint32_t kind)
{
	return rs_constant_name(rs_gc_fields, kind, NULL);
}
