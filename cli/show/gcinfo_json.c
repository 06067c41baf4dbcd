/* The fields of `gcinfo` that its records' rows call derived. */
#include "base/util.h"
#include "cli/output/jsonl.h"
#include "cli/show/gcinfo.h"
#include "cli/show/json.h"

static void show_bits(const struct gcinfo_view *view, uint32_t first, uint32_t count)
{
	if (!view->bytes || count == 0)
		return;
	RS_AUTO_FREE char *bits = gc_table_bits(&view->table, first, count);

	jsonl_number("first_bit", first);
	jsonl_string("bits", bits);
}

static void show_header(const struct rootscan_gc_method *method)
{
	jsonl_begin_object("header");
	jsonl_bool("slim", method->slim);
	for (size_t i = 0; i < method->field_count; i++) {
		const struct rootscan_gc_field *field = &method->fields[i];
		const char *name = gc_field_name(field->kind);

		if (field->kind == ROOTSCAN_GC_FRAME_REGISTER)
			jsonl_string(name, gc_register_name((uint32_t)field->value));
		else if (name)
			jsonl_signed(name, field->value);
	}
	jsonl_end_object();
}

static void show_encoding(const struct gcinfo_view *view, const struct rootscan_gc_method *method)
{
	jsonl_bytes("encoding", method->encoding, method->encoding_size);
	jsonl_begin_object("header_bits");
	for (size_t i = 0; i < method->field_count; i++) {
		const struct rootscan_gc_field *field = &method->fields[i];

		if (!gc_field_name(field->kind) || field->bit_count == 0)
			continue;
		jsonl_begin_object(gc_field_name(field->kind));
		show_bits(view, field->first_bit, field->bit_count);
		jsonl_end_object();
	}
	jsonl_end_object();
}

static void show_method(const struct gcinfo_view *view, const struct rootscan_gc_method *method)
{
	show_json_begin(ROOTSCAN_RECORD_GC_METHOD, method);
	show_header(method);
	if (view->bytes)
		show_encoding(view, method);
	jsonl_end();
}

static void show_slot(const struct gcinfo_view *view, const struct rootscan_gc_slot *slot)
{
	char place[GC_PLACE_SIZE];

	show_json_begin(ROOTSCAN_RECORD_GC_SLOT, slot);
	jsonl_hex("start", view->table.method.start);
	jsonl_string("place", gc_slot_place(slot, place));
	if (slot->base >= ROOTSCAN_GC_BASE_NONE)
		jsonl_string("register", gc_register_name(slot->reg));
	if (view->table.method.point > ROOTSCAN_GC_UNSAFE)
		jsonl_bool("live", slot->flags & ROOTSCAN_GC_LIVE);
	show_bits(view, slot->first_bit, slot->bit_count);
	jsonl_end();
}

static void show_event(const struct gcinfo_view *view, const struct rootscan_gc_event *event)
{
	const struct rootscan_gc_slot *slot = gc_table_slot(&view->table, event->slot);
	char place[GC_PLACE_SIZE];

	if (!rs_constant_of(rs_gc_events, event->kind))
		return;
	show_json_begin(ROOTSCAN_RECORD_GC_EVENT, event);
	jsonl_hex("start", view->table.method.start);
	if (slot && event->kind >= ROOTSCAN_GC_DIES) {
		jsonl_number("slot", event->slot);
		jsonl_string("place", gc_slot_place(slot, place));
	}
	show_bits(view, event->first_bit, event->bit_count);
	jsonl_end();
}

void show_gcinfo_json(const struct rootscan_record *record, void *context)
{
	struct gcinfo_view *view = context;

	gc_table_take(&view->table, record);
	if (record->type == ROOTSCAN_RECORD_GC_METHOD)
		show_method(view, record->gc_method);
	else if (record->type == ROOTSCAN_RECORD_GC_SLOT)
		show_slot(view, record->gc_slot);
	else if (record->type == ROOTSCAN_RECORD_GC_EVENT)
		show_event(view, record->gc_event);
	else
		show_json(record, NULL);
}
