/* Turns C structs into messages and back, as a table describes them (docs/reference/protocol.md).
 * Nothing here allocates or locks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

enum {
	RS_WIRE_WORD = 8,
	RS_MAX_MESSAGE = 1 << 20,
};

struct rs_header {
	uint32_t length; /* with the header; a multiple of RS_WIRE_WORD */
	uint32_t type;
};

enum rs_field_kind {
	RS_FIELD_U64,
	RS_FIELD_U32,
	RS_FIELD_I32,
	RS_FIELD_FLAGS,  /* a uint64_t with no bit outside its constants */
	RS_FIELD_CHOICE, /* a uint64_t that is one of its constants */
	RS_FIELD_STRING, /* a const char *; NULL is sent as "" */
	RS_FIELD_ARRAY,  /* a pointer to items that hold no pointers, and a size_t count */
};

/* A list of these ends with one that has no meaning. */
struct rs_constant {
	uint64_t value;
	const char *name; /* in JSON, or NULL; a flag's begins with "!" if JSON says the opposite */
	const char *meaning;
};

/* NULL if the list has no such value. */
static inline const struct rs_constant *rs_constant_of(const struct rs_constant *list,
						       uint64_t value)
{
	while (list->meaning && list->value != value)
		list++;
	return list->meaning ? list : NULL;
}

struct rs_field {
	const char *name;
	enum rs_field_kind kind;
	size_t offset;
	size_t count_offset;
	size_t item_size;
	const struct rs_constant *constants; /* or NULL */
	const struct rs_field_about *about;  /* optional, and not for the codec */
};

#define RS_MEMBER(type, member) (((type *)0)->member)
#define RS_FIELD(type, member, ...)                                            \
	{                                                                      \
		.name = #member, .offset = offsetof(type, member), __VA_ARGS__ \
	}

#define RS_KIND_OF(type, member) \
	_Generic(RS_MEMBER(type, member), uint64_t : RS_FIELD_U64, uint32_t : RS_FIELD_U32, int32_t : RS_FIELD_I32, const char * : RS_FIELD_STRING)
#define RS_ITEMS_OF(type, member, count)                               \
	.kind = RS_FIELD_ARRAY, .count_offset = offsetof(type, count), \
	.item_size = sizeof *RS_MEMBER(type, member)

/* The rows of a table. */
#define RS_NUMBER(type, member) RS_FIELD(type, member, .kind = RS_KIND_OF(type, member))
#define RS_STRING(type, member) RS_FIELD(type, member, .kind = RS_FIELD_STRING)
#define RS_ITEMS(type, member, count) RS_FIELD(type, member, RS_ITEMS_OF(type, member, count))

/* Of a string its text, and of an array its items. */
static inline const void *rs_field_pointer(const struct rs_field *field, const void *body)
{
	const void *pointer;

	memcpy(&pointer, (const uint8_t *)body + field->offset, sizeof pointer);
	return pointer;
}

/* Of a number its value, with any sign extended, and of an array its count. */
static inline uint64_t rs_field_number(const struct rs_field *field, const void *body)
{
	const void *member = (const uint8_t *)body + field->offset;

	switch (field->kind) {
	case RS_FIELD_U32:
		return *(const uint32_t *)member;
	case RS_FIELD_I32:
		return (uint64_t)(int64_t)(*(const int32_t *)member);
	case RS_FIELD_ARRAY:
		return *(const size_t *)((const uint8_t *)body + field->count_offset);
	default:
		return *(const uint64_t *)member;
	}
}

/* One type of message. Its fields are only ever appended to. */
struct rs_table {
	uint32_t type;
	const char *name;
	size_t size; /* of the struct */
	const struct rs_field *fields;
	size_t field_count;
	bool request; /* unknown trailing fields are refused unless zero, not ignored */
	bool (*valid)(const void *body);    /* optional: what the rows cannot say */
	const struct rs_table_about *about; /* optional, and not for the codec */
};

/* The members of a table's initialiser, from its struct and its rows:
 *
 *	static const struct rs_table fetch_table = {
 *		.type = RS_MESSAGE_INTERNAL + 1, .name = "FETCH", .request = true,
 *		RS_LAYOUT(struct fetch, RS_NUMBER(struct fetch, address)) }; */
#define RS_LAYOUT(type, ...)                                                      \
	.size = sizeof(type), .fields = (const struct rs_field[]){ __VA_ARGS__ }, \
	.field_count = RS_COUNT(((const struct rs_field[]){ __VA_ARGS__ }))

/* Writes a whole message and returns its length, or RS_ELIMIT if it needs more than `room` or
 * RS_MAX_MESSAGE. */
int rs_encode(const struct rs_table *table, const void *body, void *into, size_t room,
	      struct rs_error *err);

/* Fills all of `body` from a whole message that is aligned to a word. Strings and arrays point
 * into the message; members that it lacks are zero or "". Fails with RS_EPROTOCOL if it is
 * malformed or of another type, and with RS_EINVAL if it asks for something unknown. */
int rs_decode(const struct rs_table *table, const void *message, size_t length, void *body,
	      struct rs_error *err);
