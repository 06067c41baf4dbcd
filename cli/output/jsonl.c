#include "cli/output/jsonl.h"

#include <jansson.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/label.h"
#include "cli/output/output.h"

static const char replacement[] = "\xef\xbf\xbd";
static bool object_is_empty;
static FILE *page;
/* Pieces gather here, since each call to the stream costs more than a field. */
static char line[4096], *end = line;

void jsonl_embed(FILE *stream)
{
	page = stream;
}

static void flush(void)
{
	fwrite_unlocked(line, 1, (size_t)(end - line), page ? page : stdout);
	end = line;
}

/* Room for `size` bytes at `end`, which must not be more than the line has. */
static char *room(size_t size)
{
	if (size > (size_t)(line + sizeof line - end))
		flush();
	return end;
}

static void emit(char character)
{
	*room(1) = character;
	end++;
}

static void emit_all(const char *text)
{
	size_t length = strlen(text);

	end = mempcpy(room(length), text, length);
}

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
	RS_AUTO_FREE char *repaired = must_get(calloc(strlen(text) + 1, sizeof replacement));
	char *at = repaired;

	while (*text) {
		size_t length = character_length(text);

		at = length ? mempcpy(at, text, length) : stpcpy(at, replacement);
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
	if (!text[plain] && !page && plain <= sizeof line) {
		emit('"');
		emit_all(text);
		emit('"');
		return;
	}
	RS_AUTO_FREE char *label = page ? label_of(text) : NULL;
	json_t *string = repaired_string(page ? label : text);
	/* In ASCII, JSON is safe on a terminal too. */
	RS_AUTO_FREE char *quoted =
		must_get(json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII));

	json_decref(string);
	for (const char *at = quoted; *at; at++) {
		if (page && *at == '<')
			emit_all("\\u003c");
		else
			emit(*at);
	}
}

static void put_separator(void)
{
	if (!object_is_empty)
		emit(',');
	object_is_empty = false;
}

static void put_key(const char *key)
{
	if (!key)
		return;
	put_separator();
	emit('"');
	emit_all(key);
	emit('"');
	emit(':');
}

void jsonl_foreign_key(const char *key)
{
	put_separator();
	put_quoted(key);
	emit(':');
}

void jsonl_begin_object(const char *key)
{
	put_key(key);
	emit('{');
	object_is_empty = true;
}

void jsonl_end_object(void)
{
	emit('}');
	object_is_empty = false;
}

void jsonl_begin_list(const char *key)
{
	put_key(key);
	emit('[');
	object_is_empty = true;
}

void jsonl_begin_item(void)
{
	put_separator();
	jsonl_begin_object(NULL);
}

void jsonl_end_list(void)
{
	emit(']');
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
	emit('\n');
	flush();
}

void jsonl_string(const char *key, const char *value)
{
	put_key(key);
	put_quoted(value);
}

void jsonl_number(const char *key, uint64_t value)
{
	put_key(key);
	end = format_decimal(room(NUMBER_SIZE), value);
}

void jsonl_signed(const char *key, int64_t value)
{
	put_key(key);
	if (value < 0)
		emit('-');
	end = format_decimal(room(NUMBER_SIZE), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void jsonl_bool(const char *key, bool value)
{
	put_key(key);
	emit_all(value ? "true" : "false");
}

void jsonl_hex(const char *key, uint64_t value)
{
	put_key(key);
	emit_all("\"0x");
	end = format_hex(room(NUMBER_SIZE), value, 1);
	emit('"');
}

void jsonl_wide_hex(const char *key, const uint64_t *words, unsigned bits)
{
	put_key(key);
	emit_all("\"0x");
	end = format_wide_hex(room(NUMBER_SIZE), words, bits);
	emit('"');
}

void jsonl_hex_list(const char *key, const uint64_t *values, size_t count)
{
	put_key(key);
	emit('[');
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			emit(',');
		jsonl_hex(NULL, values[i]);
	}
	emit(']');
}

void jsonl_bytes(const char *key, const uint8_t *bytes, size_t count)
{
	put_key(key);
	emit('"');
	for (size_t i = 0; i < count; i++)
		end = format_hex(room(NUMBER_SIZE), bytes[i], 2);
	emit('"');
}
