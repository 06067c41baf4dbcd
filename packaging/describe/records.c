/* docs/reference/records.md and messages.md */
#include <inttypes.h>

#include "packaging/describe/describe.h"
#include "packaging/describe/markdown.h"
#include "protocol/fields.h"
#include "protocol/wire.h"

static void put_json_bits(const struct rs_field *field)
{
	for (const struct rs_constant *flag = field->constants; flag->meaning; flag++)
		if (flag->name)
			printf("| `%s` | bool | %s if %s.%s%s |\n",
			       flag->name + (*flag->name == '!'),
			       *flag->name == '!' ? "False" : "True", flag->meaning,
			       *field->about->meaning ? " " : "", field->about->meaning);
}

static const char *json_form(const struct rs_field *field)
{
	static const char *const forms[] = { [RS_FORM_HEX] = "hex",
					     [RS_FORM_BOOL] = "bool",
					     [RS_FORM_NAME] = "string",
					     [RS_FORM_REGISTERS] = "object",
					     [RS_FORM_CALLERS] = "array of objects",
					     [RS_FORM_DERIVED] = "" };

	if (field->about->form == RS_FORM_PLAIN)
		return field->kind == RS_FIELD_STRING ? "string" : "number";
	if (field->about->form == RS_FORM_HEX && field->kind == RS_FIELD_ARRAY)
		return field->item_size == 1 ? "bytes" : "array of hex";
	return forms[field->about->form];
}

static void put_json_field(const struct rs_field *field)
{
	const struct rs_field_about *about = field->about;

	printf("| `%s` | %s%s | %s", about->key ? about->key : field->name, json_form(field),
	       about->optional ? ", optional" : "", about->meaning);
	if (about->with)
		printf(" Only with `%s`.", about->with->name);
	for (const struct rs_constant *one = field->constants; one && one->meaning; one++)
		if (one->name)
			printf("<br>`%s`: %s", one->name, one->meaning);
	puts(" |");
}

static void put_json_fields(const struct rs_field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (fields[i].about->form == RS_FORM_BITS)
			put_json_bits(&fields[i]);
		else if (fields[i].about->form != RS_FORM_HIDDEN)
			put_json_field(&fields[i]);
	}
}

void describe_records(const struct options *options)
{
	(void)options;
	put_title(
		"JSON records", "protocol/records.c",
		"With `--json`, each line is one of these objects, and its `type` says which.\n"
		"[Output](output.md) gives their order, and the codes of notes.\n\n"
		"A *hex* is a string such as `\"0x7f12ab00\"`, and *bytes* are a string with\n"
		"two hexadecimal digits for each. An *optional* field is absent if it would be\n"
		"zero or empty, and one that comes only with another is absent if that one is.\n");
	for (uint32_t type = 0; rs_wire_is_record(type); type++) {
		const struct rs_table *table = rs_wire_table(type);

		if (!table || !table->about->key)
			continue;
		printf("\n## %s\n\n%s\n\n| Field | Form | Meaning |\n| --- | --- | --- |\n",
		       table->about->key, table->about->meaning);
		put_json_fields(table->fields, table->field_count);
		put_json_fields(table->about->json_only, table->about->json_only_count);
	}
}

/* Without the struct that it lies in, as in "opts.flags". */
static const char *wire_name(const struct rs_field *field)
{
	const char *dot = strchr(field->name, '.');

	return dot ? dot + 1 : field->name;
}

static void put_layout(const struct rs_table *table)
{
	static const char *const kinds[] = {
		[RS_FIELD_U64] = "u64",   [RS_FIELD_U32] = "u32",    [RS_FIELD_I32] = "i32",
		[RS_FIELD_FLAGS] = "u64", [RS_FIELD_CHOICE] = "u64", [RS_FIELD_STRING] = "string",
		[RS_FIELD_ARRAY] = "[]"
	};

	printf(rs_wire_is_record(table->type) ? "| %u | %s |" : "| %#x | %s |", table->type,
	       table->name);
	for (size_t i = 0; i < table->field_count; i++) {
		const struct rs_field *field = &table->fields[i];

		printf("%s `%s%s %s`", i ? "," : "", field->about->item ? field->about->item : "",
		       kinds[field->kind], wire_name(field));
	}
	puts(table->field_count ? " |" : " none |");
}

/* What records.md says of a field is not repeated. */
static void put_meanings(const struct rs_table *table)
{
	bool in_json = table->about && table->about->key;

	for (size_t i = 0; i < table->field_count; i++) {
		const struct rs_field *field = &table->fields[i];
		const char *meaning = field->about->meaning;

		if (in_json && field->about->form != RS_FORM_HIDDEN)
			meaning = "";
		if (!*meaning && !field->constants && !field->about->key)
			continue;
		printf("| %s `%s` | %s", table->name, wire_name(field), meaning);
		if (field->about->key)
			printf("In JSON, `%s`.", field->about->key);
		fputs(" | ", stdout);
		for (const struct rs_constant *one = field->constants; one && one->meaning; one++)
			printf("%s%" PRIu64 " %s", one == field->constants ? "" : "; ", one->value,
			       one->name && *one->name != '!' ? one->name : one->meaning);
		puts(" |");
	}
}

static void put_each(const char *head, void (*put)(const struct rs_table *table))
{
	printf("\n%s\n| --- | --- | --- |\n", head);
	for (uint32_t type = 0; type < RS_MESSAGE_INTERNAL; type++)
		if (rs_wire_table(type))
			put(rs_wire_table(type));
}

void describe_messages(const struct options *options)
{
	(void)options;
	put_title("Wire messages", "protocol/records.c and wire.c",
		  "The [protocol](protocol.md) gives the encoding of each kind of field.\n\n"
		  "- Types below 0x100 are records, with the [meanings](records.md) of JSON.\n"
		  "- Those from 0x100 control the conversation. Both sides send HELLO, the daemon\n"
		  "  sends ERROR and NEED_FILE, and the client the others.\n"
		  "- Those from 0x200 are requests. Zero or empty is the default of all but "
		  "`pid`.\n");
	put_each("## Layouts\n\n| Type | Name | Fields |", put_layout);
	put_each("## Meanings and constants\n\n| Field | Meaning | Constants |", put_meanings);
}
