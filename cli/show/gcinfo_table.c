#include "cli/show/gcinfo_table.h"

#include <stdio.h>

#include "arch/arch.h"
#include "base/util.h"
#include "cli/output/status.h"

void gc_table_take(struct gc_table *table, const struct rootscan_record *record)
{
	if (record->type == ROOTSCAN_RECORD_GC_METHOD) {
		copies_free(&table->copies);
		table->slots.count = 0;
		table->method =
			*(const struct rootscan_gc_method *)copies_keep(&table->copies, record);
	} else if (record->type == ROOTSCAN_RECORD_GC_SLOT) {
		need_memory(rs_array_push(&table->slots, *record->gc_slot));
	}
}

char *gc_table_bits(const struct gc_table *table, uint32_t first, uint32_t count)
{
	uint64_t end =
		rs_min((uint64_t)first + count, rs_max(first, table->method.encoding_size * 8));
	char *text = must_get(calloc(end - first + 1, 1));

	for (uint64_t bit = first; bit < end; bit++)
		text[bit - first] = table->method.encoding[bit / 8] >> bit % 8 & 1 ? '1' : '0';
	return text;
}

const struct rootscan_gc_slot *gc_table_slot(const struct gc_table *table, uint32_t index)
{
	return index < table->slots.count ? &table->slots.at[index] : NULL;
}

const char *gc_register_name(uint32_t reg)
{
	return reg < RS_INTEGERS ? rs_integers[reg].name : "?";
}

const char *gc_slot_place(const struct rootscan_gc_slot *slot, char text[GC_PLACE_SIZE])
{
	const char *base = slot->base == ROOTSCAN_GC_BASE_CALLER_SP ? "caller_sp"
			   : slot->base == ROOTSCAN_GC_BASE_SP ? gc_register_name(RS_STACK_REGISTER)
							       : gc_register_name(slot->reg);

	if (slot->base == ROOTSCAN_GC_BASE_NONE)
		snprintf(text, GC_PLACE_SIZE, "%s", base);
	else
		snprintf(text, GC_PLACE_SIZE, "[%s%c0x%lx]", base, slot->offset < 0 ? '-' : '+',
			 (unsigned long)labs(slot->offset));
	return text;
}
