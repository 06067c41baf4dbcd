#include "tests/support/json_lines.h"

#include <string.h>

#include "tests/support/test.h"

static void release(void *value)
{
	json_decref(value);
}

json_t *parse_json_lines(const char *text)
{
	json_t *records = defer(release, json_array());

	while (*text) {
		size_t length = strcspn(text, "\n");
		json_error_t error;
		json_t *record = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);

		if (!json_is_object(record))
			fail_msg("no JSON object (%s): %.*s", error.text, (int)length, text);
		assert_int_equal(json_array_append_new(records, record), 0);
		assert_int_equal(text[length], '\n');
		text += length + 1;
	}
	return records;
}

json_t *records_of_type(const json_t *records, const char *type)
{
	json_t *chosen = defer(release, json_array());

	for (size_t i = 0; i < json_array_size(records); i++) {
		json_t *record = json_array_get(records, i);

		if (strcmp(text_field(record, "type"), type) == 0)
			assert_int_equal(json_array_append(chosen, record), 0);
	}
	return chosen;
}

json_t *summary_of(const json_t *records)
{
	json_t *last = json_array_get(records, json_array_size(records) - 1);

	assert_string_equal(text_field(last, "type"), "summary");
	return last;
}

static const json_t *field(const json_t *record, const char *name, json_type type)
{
	const json_t *value = json_object_get(record, name);

	if (!value || json_typeof(value) != type)
		fail_msg("the field \"%s\" is missing or has the wrong type", name);
	return value;
}

const char *text_field(const json_t *record, const char *name)
{
	return json_string_value(field(record, name, JSON_STRING));
}

int64_t number_field(const json_t *record, const char *name)
{
	return json_integer_value(field(record, name, JSON_INTEGER));
}

uint64_t address_field(const json_t *record, const char *name)
{
	const char *text = text_field(record, name);
	char *end;
	uint64_t address = strtoull(text, &end, 16);

	if (strncmp(text, "0x", 2) != 0 || *end)
		fail_msg("the field \"%s\" is no address: %s", name, text);
	return address;
}
