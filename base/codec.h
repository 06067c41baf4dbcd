/* Turns C structs into messages and back, as a table describes them (docs/protocol.md).
 * Nothing here allocates or locks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
	RS_FIELD_FLAGS,  /* a uint64_t with no bit outside `limit` */
	RS_FIELD_CHOICE, /* a uint64_t of at most `limit` */
	RS_FIELD_STRING, /* a const char *; NULL is sent as "" */
	RS_FIELD_ARRAY,  /* a pointer to items that hold no pointers, and a size_t count */
};

struct rs_field {
	const char *name;
	enum rs_field_kind kind;
	size_t offset;
	size_t count_offset;
	size_t item_size;
	uint64_t limit;
};

#define RS_MEMBER(type, member) (((type *)0)->member)
#define RS_FIELD(type, member, ...)                                            \
	{                                                                      \
		.name = #member, .offset = offsetof(type, member), __VA_ARGS__ \
	}

/* The rows of a table. */
#define RS_NUMBER(type, member)                                     \
	RS_FIELD(type, member,                                      \
		 .kind = _Generic(RS_MEMBER(type, member), uint64_t \
				  : RS_FIELD_U64, uint32_t          \
				  : RS_FIELD_U32, int32_t           \
				  : RS_FIELD_I32))
#define RS_FLAGS(type, member, known) \
	RS_FIELD(type, member, .kind = RS_FIELD_FLAGS, .limit = (known))
#define RS_CHOICE(type, member, last) \
	RS_FIELD(type, member, .kind = RS_FIELD_CHOICE, .limit = (last))
#define RS_STRING(type, member) RS_FIELD(type, member, .kind = RS_FIELD_STRING)
#define RS_ITEMS(type, member, count)                                                         \
	RS_FIELD(type, member, .kind = RS_FIELD_ARRAY, .count_offset = offsetof(type, count), \
		 .item_size = sizeof *RS_MEMBER(type, member))

/* One type of message. Its fields are only ever appended to. */
struct rs_table {
	uint32_t type;
	const char *name;
	size_t size; /* of the struct */
	const struct rs_field *fields;
	size_t field_count;
	bool request; /* unknown trailing fields are refused unless zero, not ignored */
	bool (*valid)(const void *body); /* optional: what the rows cannot say */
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
