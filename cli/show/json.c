#include "cli/show/json.h"

#include "cli/output/jsonl.h"
#include "protocol/records.h"

static bool is_set(const struct rs_field *field, const void *body)
{
	if (field->kind == RS_FIELD_STRING)
		return *(const char *)rs_field_pointer(field, body) != '\0';
	return rs_field_number(field, body) != 0;
}

static void put_bits(const struct rs_constant *flag, uint64_t bits)
{
	for (; flag->meaning; flag++) {
		bool opposite = flag->name && *flag->name == '!';

		if (flag->name)
			jsonl_bool(flag->name + opposite, ((bits & flag->value) != 0) != opposite);
	}
}

static void put_registers(const char *key, const struct rootscan_register *registers, size_t count)
{
	jsonl_begin_object(key);
	for (const struct rootscan_register *reg = registers; count > 0; count--, reg++) {
		jsonl_foreign_key(reg->name);
		if (reg->bits <= 64)
			jsonl_hex(NULL, reg->value[0]);
		else
			jsonl_wide_hex(NULL, reg->value, reg->bits);
	}
	jsonl_end_object();
}

static void put_callers(const char *key, const struct rootscan_backtrace *stack)
{
	jsonl_begin_list(key);
	for (size_t i = 0; i < stack->caller_count; i++) {
		const struct rootscan_caller *caller = &stack->callers[i];

		jsonl_begin_item();
		jsonl_string("function", stack->names + caller->function);
		jsonl_string("file", stack->names + caller->file);
		jsonl_number("line", caller->line);
		if (caller->column)
			jsonl_number("column", caller->column);
		if (caller->address)
			jsonl_hex("address", caller->address);
		if (stack->names[caller->module]) {
			jsonl_string("module", stack->names + caller->module);
			jsonl_hex("module_offset", caller->module_offset);
		}
		jsonl_bool("inlined", caller->flags & ROOTSCAN_CALLER_INLINED);
		if (caller->flags & ROOTSCAN_CALLER_INTERPRETED)
			jsonl_bool("interpreted", true);
		jsonl_end_object();
	}
	jsonl_end_list();
}

static void put_field(const struct rs_field *field, const void *body)
{
	const struct rs_field_about *about = field->about;
	const char *key = about->key ? about->key : field->name;
	uint64_t number = rs_field_number(field, body);

	switch (about->form) {
	case RS_FORM_PLAIN:
		if (field->kind == RS_FIELD_STRING)
			jsonl_string(key, rs_field_pointer(field, body));
		else if (field->kind == RS_FIELD_I32)
			jsonl_signed(key, (int64_t)number);
		else
			jsonl_number(key, number);
		break;
	case RS_FORM_HEX:
		if (field->kind != RS_FIELD_ARRAY)
			jsonl_hex(key, number);
		else if (field->item_size == 1)
			jsonl_bytes(key, rs_field_pointer(field, body), number);
		else
			jsonl_hex_list(key, rs_field_pointer(field, body), number);
		break;
	case RS_FORM_BOOL:
		jsonl_bool(key, number);
		break;
	case RS_FORM_NAME:
		jsonl_string(key, rs_constant_name(field->constants, number, "unknown"));
		break;
	case RS_FORM_BITS:
		put_bits(field->constants, number);
		break;
	case RS_FORM_REGISTERS:
		put_registers(key, rs_field_pointer(field, body), number);
		break;
	case RS_FORM_CALLERS:
		put_callers(key, (const void *)((const char *)body + field->offset));
		break;
	case RS_FORM_HIDDEN:
	case RS_FORM_DERIVED:
		break;
	}
}

static void put_fields(const struct rs_field *fields, size_t count, const void *body)
{
	for (size_t i = 0; i < count; i++) {
		const struct rs_field_about *about = fields[i].about;

		if ((!about->optional || is_set(&fields[i], body)) &&
		    (!about->with || is_set(about->with, body)) &&
		    (!about->when || about->when(body)))
			put_field(&fields[i], body);
	}
}

void show_json_begin(uint32_t type, const void *body)
{
	const struct rs_table *table = rs_record_table(type);

	jsonl_begin(table->about->key);
	put_fields(table->fields, table->field_count, body);
	put_fields(table->about->json_only, table->about->json_only_count, body);
}

void show_json(const struct rootscan_record *record, void *view)
{
	const struct rs_table *table = rs_record_table(record->type);

	(void)view;
	if (table && table->about->key) {
		show_json_begin(record->type, record->body);
		jsonl_end();
	}
}

void show_json_footprint(const struct rootscan_summary *summary)
{
	if (summary->captured_at_us)
		jsonl_number("captured_at_us", summary->captured_at_us);
	if (summary->resident_bytes)
		jsonl_number("resident_bytes", summary->resident_bytes);
	jsonl_number("pause_us", summary->pause_us);
	jsonl_string("snapshot", summary->snapshot);
	jsonl_number("bytes", summary->bytes);
	jsonl_number("blocks", summary->blocks);
	jsonl_number("leaked_bytes", summary->leaked_bytes);
	jsonl_number("leaked_blocks", summary->leaked_blocks);
}
