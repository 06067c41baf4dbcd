#include "cli/show/copies.h"

#include "protocol/records.h"

/* Of what the field points to; 0 for a number. */
static size_t size_behind(const struct rs_field *field, const void *body)
{
	if (field->kind == RS_FIELD_STRING)
		return strlen(rs_field_pointer(field, body)) + 1;
	return field->kind == RS_FIELD_ARRAY ? rs_field_number(field, body) * field->item_size : 0;
}

void *copies_own(struct copies *copies, void *memory)
{
	need_memory(rs_array_push(copies, must_get(memory)));
	return memory;
}

static void *duplicate(struct copies *copies, const void *bytes, size_t size)
{
	return memcpy(copies_own(copies, malloc(size)), bytes, size);
}

const void *copies_keep(struct copies *copies, const struct rootscan_record *record)
{
	const struct rs_table *table = rs_record_table(record->type);
	uint8_t *body = duplicate(copies, record->body, table->size);

	for (size_t i = 0; i < table->field_count; i++) {
		const struct rs_field *field = &table->fields[i];
		size_t size = size_behind(field, body);

		if (size > 0)
			*(const void **)(body + field->offset) =
				duplicate(copies, rs_field_pointer(field, body), size);
	}
	return body;
}

void copies_free(struct copies *copies)
{
	for (size_t i = 0; i < copies->count; i++)
		free(copies->at[i]);
	rs_array_free(copies);
}
