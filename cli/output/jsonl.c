#include "cli/output/jsonl.h"

#include <jansson.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/output.h"

static const char replacement[] = "\xef\xbf\xbd";
static bool object_is_empty;

/* The length of the UTF-8 character at `text`, or 0. Jansson is the judge of what is valid. */
static size_t character_length(const char *text)
{
	unsigned char lead = (unsigned char)*text;

	if (lead < 0x80)
		return 1;
	size_t length = strnlen(text, lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2);
	json_t *character = json_stringn(text, length);

	if (!character)
		return 0;
	json_decref(character);
	return length;
}

static json_t *repaired_string(const char *text)
{
	RS_AUTO_FREE char *repaired = calloc(strlen(text) + 1, sizeof replacement);
	char *end = repaired;

	if (!repaired)
		return NULL;
	while (*text) {
		size_t length = character_length(text);

		end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
		text += length ? length : 1;
	}
	return json_string(repaired);
}

static void put_quoted(const char *text)
{
	size_t plain = 0;

	while (text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '"' &&
	       text[plain] != '\\')
		plain++;
	if (!text[plain]) {
		put_char('"');
		fwrite_unlocked(text, 1, plain, stdout);
		put_char('"');
		return;
	}
	json_t *string = repaired_string(text);
	/* In ASCII, JSON is safe on a terminal too. */
	RS_AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	json_decref(string);
	if (!quoted)
		exit_out_of_memory();
	put_string(quoted);
}

static void put_separator(void)
{
	if (!object_is_empty)
		put_char(',');
	object_is_empty = false;
}

static void put_key(const char *key)
{
	if (!key)
		return;
	put_separator();
	put_char('"');
	put_string(key);
	put_char('"');
	put_char(':');
}

void jsonl_foreign_key(const char *key)
{
	put_separator();
	put_quoted(key);
	put_char(':');
}

void jsonl_begin_object(const char *key)
{
	put_key(key);
	put_char('{');
	object_is_empty = true;
}

void jsonl_end_object(void)
{
	put_char('}');
	object_is_empty = false;
}

void jsonl_begin(const char *type)
{
	jsonl_begin_object(NULL);
	jsonl_string("type", type);
}

void jsonl_end(void)
{
	jsonl_end_object();
	put_char('\n');
}

void jsonl_string(const char *key, const char *value)
{
	put_key(key);
	put_quoted(value);
}

void jsonl_number(const char *key, uint64_t value)
{
	put_key(key);
	put_decimal(value);
}

void jsonl_signed(const char *key, int64_t value)
{
	put_key(key);
	if (value < 0)
		put_char('-');
	put_decimal(value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void jsonl_bool(const char *key, bool value)
{
	put_key(key);
	put_string(value ? "true" : "false");
}

void jsonl_hex(const char *key, uint64_t value)
{
	put_key(key);
	put_string("\"0x");
	put_hex(value, 1);
	put_char('"');
}

void jsonl_wide_hex(const char *key, const uint64_t *words, unsigned bits)
{
	put_key(key);
	put_string("\"0x");
	put_wide_hex(words, bits);
	put_char('"');
}

void jsonl_hex_list(const char *key, const uint64_t *values, size_t count)
{
	put_key(key);
	put_char('[');
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			put_char(',');
		jsonl_hex(NULL, values[i]);
	}
	put_char(']');
}

void jsonl_bytes(const char *key, const uint8_t *bytes, size_t count)
{
	put_key(key);
	put_char('"');
	for (size_t i = 0; i < count; i++)
		put_hex(bytes[i], 2);
	put_char('"');
}
