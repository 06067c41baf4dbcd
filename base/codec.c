#include "base/codec.h"

#include <inttypes.h>
#include <string.h>

#include "base/cursor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == RS_WIRE_WORD,
	       "words and items are copied to the wire as they lie in memory");

/* What is left of the space for a message: whole words. */
struct writer {
	uint8_t *at;
	size_t left;
};

static bool put_word(struct writer *out, uint64_t word)
{
	if (out->left == 0)
		return false;
	memcpy(out->at, &word, RS_WIRE_WORD);
	out->at += RS_WIRE_WORD;
	out->left -= RS_WIRE_WORD;
	return true;
}

/* `length` is not zero. */
static bool put_padded(struct writer *out, const void *bytes, size_t length)
{
	if (length > out->left)
		return false;
	size_t padded = rs_align_up(length, RS_WIRE_WORD);

	memset(out->at + padded - RS_WIRE_WORD, 0, RS_WIRE_WORD);
	memcpy(out->at, bytes, length);
	out->at += padded;
	out->left -= padded;
	return true;
}

/* An empty string or array. */
static bool put_empty(struct writer *out)
{
	static const uint64_t zeros[2];

	return put_padded(out, zeros, sizeof zeros);
}

static bool put_string(struct writer *out, const char *text)
{
	if (!text || !*text)
		return put_empty(out);
	size_t length = strlen(text);

	return put_word(out, length) && put_padded(out, text, length + 1);
}

static bool put_array(struct writer *out, const void *items, size_t count, size_t item_size)
{
	/* All zero when empty, so that a peer that does not know the field can accept it. */
	if (count == 0)
		return put_empty(out);
	return items && count <= RS_MAX_MESSAGE && put_word(out, count) &&
	       put_word(out, item_size) && put_padded(out, items, count * item_size);
}

static bool put_field(struct writer *out, const struct rs_field *field, const void *body)
{
	if (field->kind == RS_FIELD_STRING)
		return put_string(out, rs_field_pointer(field, body));
	if (field->kind == RS_FIELD_ARRAY)
		return put_array(out, rs_field_pointer(field, body), rs_field_number(field, body),
				 field->item_size);
	return put_word(out, rs_field_number(field, body));
}

static int fail_to_put(const struct rs_table *table, const struct rs_field *field, const void *body,
		       struct rs_error *err)
{
	if (field->kind == RS_FIELD_ARRAY && rs_field_number(field, body) > 0 &&
	    !rs_field_pointer(field, body))
		return rs_fail(err, RS_EINVAL,
			       "`%s` is NULL but its count is %zu; set both or neither",
			       field->name, rs_field_number(field, body));
	return rs_fail(err, RS_ELIMIT,
		       "`%s` does not fit in a %s message, which holds at most 1 MiB; give less",
		       field->name, table->name);
}

int rs_encode(const struct rs_table *table, const void *body, void *into, size_t room,
	      struct rs_error *err)
{
	size_t capacity = rs_align_down(rs_min(room, RS_MAX_MESSAGE), RS_WIRE_WORD);
	struct writer out = { .at = into, .left = capacity };

	if (!put_word(&out, 0))
		return rs_fail(err, RS_ELIMIT, "no room for a %s message", table->name);
	for (size_t i = 0; i < table->field_count; i++)
		if (!put_field(&out, &table->fields[i], body))
			return fail_to_put(table, &table->fields[i], body, err);
	struct rs_header header = { (uint32_t)(capacity - out.left), table->type };

	memcpy(into, &header, sizeof header);
	return (int)header.length;
}

static void set_pointer(void *member, const void *pointer)
{
	memcpy(member, &pointer, sizeof pointer);
}

static bool take_string(struct rs_cursor *in, uint64_t length, void *member)
{
	struct rs_cursor text;

	if (length >= in->left || !rs_cursor_take(in, rs_align_up(length + 1, RS_WIRE_WORD), &text))
		return false;
	set_pointer(member, text.at);
	if (length == 0)
		return text.at[0] == '\0';
	return strnlen((const char *)text.at, text.left) == length;
}

static bool take_array(struct rs_cursor *in, uint64_t count, const struct rs_field *field,
		       uint8_t *body)
{
	struct rs_cursor items;
	uint64_t item_size;

	if (!rs_cursor_u64(in, &item_size))
		return false;
	if (count == 0)
		return true;
	if (item_size != field->item_size || count > in->left ||
	    !rs_cursor_take(in, rs_align_up(count * item_size, RS_WIRE_WORD), &items))
		return false;
	set_pointer(body + field->offset, items.at);
	memcpy(body + field->count_offset, &count, sizeof count);
	return true;
}

/* `word` is the field's first, which is already read. */
static bool take_field(struct rs_cursor *in, uint64_t word, const struct rs_field *field,
		       uint8_t *body)
{
	void *member = body + field->offset;

	switch (field->kind) {
	case RS_FIELD_U32:
		*(uint32_t *)member = (uint32_t)word;
		return word <= UINT32_MAX;
	case RS_FIELD_I32:
		*(int32_t *)member = (int32_t)word;
		return (int64_t)word == (int32_t)word;
	case RS_FIELD_STRING:
		return take_string(in, word, member);
	case RS_FIELD_ARRAY:
		return take_array(in, word, field, body);
	default:
		*(uint64_t *)member = word;
		return true;
	}
}

static uint64_t unknown_flags(const struct rs_field *field, uint64_t word)
{
	for (const struct rs_constant *flag = field->constants; flag && flag->meaning; flag++)
		word &= ~flag->value;
	return word;
}

static bool is_known(const struct rs_field *field, uint64_t word)
{
	if (field->kind == RS_FIELD_FLAGS)
		return unknown_flags(field, word) == 0;
	return field->kind != RS_FIELD_CHOICE || rs_constant_of(field->constants, word);
}

static bool is_all_zero(struct rs_cursor in)
{
	uint64_t word;

	while (rs_cursor_u64(&in, &word))
		if (word != 0)
			return false;
	return true;
}

static int fail_malformed(const struct rs_table *table, const char *part, struct rs_error *err)
{
	return rs_fail(err, RS_EPROTOCOL,
		       "malformed %s message (%s); check that both ends of the socket are rootscan",
		       table->name, part);
}

static int take_fields(const struct rs_table *table, struct rs_cursor *in, uint8_t *body,
		       struct rs_error *err)
{
	for (size_t i = 0; i < table->field_count; i++) {
		const struct rs_field *field = &table->fields[i];
		uint64_t word;

		if (!rs_cursor_u64(in, &word)) { /* an older peer's message ends early */
			if (field->kind == RS_FIELD_STRING)
				set_pointer(body + field->offset, "");
		} else if (!take_field(in, word, field, body)) {
			return fail_malformed(table, field->name, err);
		} else if (!is_known(field, word)) {
			return rs_fail(
				err, RS_EINVAL,
				"the daemon does not know %#" PRIx64 " in `%s` of a %s request; "
				"correct it, or upgrade rootscand",
				field->kind == RS_FIELD_FLAGS ? unknown_flags(field, word) : word,
				field->name, table->name);
		}
	}
	return 0;
}

int rs_decode(const struct rs_table *table, const void *message, size_t length, void *body,
	      struct rs_error *err)
{
	struct rs_cursor in = rs_cursor_over(message, length);
	struct rs_header header;

	if (table->size > 0)
		memset(body, 0, table->size);
	if (!rs_cursor_copy(&in, &header, sizeof header) || header.length != length ||
	    length % RS_WIRE_WORD != 0)
		return fail_malformed(table, "length", err);
	if (header.type != table->type)
		return rs_fail(
			err, RS_EPROTOCOL,
			"expected a %s message but got one of type %#x; check that both ends "
			"of the socket are rootscan",
			table->name, header.type);
	int rc = take_fields(table, &in, body, err);

	if (rc < 0)
		return rc;
	if (table->request && !is_all_zero(in))
		return rs_fail(err, RS_EINVAL,
			       "the %s request sets an option that the daemon does not know; leave "
			       "it out, or upgrade rootscand",
			       table->name);
	if (table->valid && !table->valid(body))
		return fail_malformed(table, "contents", err);
	return 0;
}
