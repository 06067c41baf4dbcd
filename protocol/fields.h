/* What a row of a message's table says beside its wire form: its meaning, and how JSON shows it. */
#pragma once

#include "base/codec.h"

enum rs_form {
	RS_FORM_PLAIN, /* a number or a string */
	RS_FORM_HEX,   /* a number, a list of addresses, or bytes */
	RS_FORM_BOOL,
	RS_FORM_NAME, /* of its constant */
	RS_FORM_BITS, /* a bool for each constant that has a name */
	RS_FORM_REGISTERS,
	RS_FORM_CALLERS, /* the first member of a struct rootscan_backtrace */
	RS_FORM_HIDDEN,  /* JSON does not have it */
	RS_FORM_DERIVED, /* it depends on other records, so the command writes it */
};

struct rs_field_about {
	const char *meaning; /* in Markdown */
	enum rs_form form;
	const char *key;  /* in JSON, if that is not the member's name */
	const char *item; /* of an array: its items' name on the wire */

	/* JSON has the field only if all of these hold. */
	bool optional;                  /* it is neither zero nor empty */
	const struct rs_field *with;    /* nor is that member */
	bool (*when)(const void *body); /* the meaning says when */
};

struct rs_table_about {
	const char *key; /* its `type` in JSON, or NULL if JSON has no such record */
	const char *meaning;
	const struct rs_field *json_only; /* rows that are not on the wire, or NULL */
	size_t json_only_count;
};

/* A row names a member of the struct that BODY stands for. Then come its meaning, and any further
 * members of its struct rs_field_about. */
#define ABOUT(...) .about = (&(const struct rs_field_about){ .meaning = __VA_ARGS__ })
#define KIND_OF(member) .kind = RS_KIND_OF(BODY, member)
#define FIELD(member, ...) RS_FIELD(BODY, member, KIND_OF(member), ABOUT(__VA_ARGS__))
#define CODED(member, list, ...) \
	RS_FIELD(BODY, member, KIND_OF(member), .constants = (list), ABOUT(__VA_ARGS__))
#define ITEMS(member, count, name, ...) \
	RS_FIELD(BODY, member, RS_ITEMS_OF(BODY, member, count), ABOUT(__VA_ARGS__, .item = #name))
