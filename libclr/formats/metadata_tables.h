/* The tables of ECMA-335 II.22, for the files that read them. */
#pragma once

#include "libclr/formats/metadata.h"

enum rs_metadata_table_number {
	RS_TABLE_TYPE_DEF = 0x02,
	RS_TABLE_NESTED_CLASS = 0x29,
};

/* Column numbers. */
enum {
	RS_TYPE_REF_SCOPE = 0,
	RS_TYPE_NAME = 1, /* these two of TypeRef and TypeDef alike */
	RS_TYPE_NAMESPACE = 2,
	RS_TYPE_DEF_FLAGS = 0,
	RS_TYPE_DEF_METHODS = 5,
	RS_FIELD_NAME = 1,
	RS_FIELD_SIGNATURE = 2,
	RS_METHOD_DEF_NAME = 3,
	RS_METHOD_DEF_SIGNATURE = 4,
	RS_NESTED_INNER = 0,
	RS_NESTED_OUTER = 1,
};

struct rs_metadata_row {
	uint32_t cells[RS_METADATA_COLUMNS];
};

/* A token's high byte is its table. RS_DECODE_ABSENT: the token has no row. */
enum rs_decoded rs_metadata_read_row(const struct rs_metadata *metadata, uint32_t token,
				     struct rs_metadata_row *row);

/* In a table that is sorted by `column`, the token of the last row with at most `value` there.
 * RS_DECODE_ABSENT: there is none. */
enum rs_decoded rs_metadata_find_row(const struct rs_metadata *metadata,
				     enum rs_metadata_table_number table, unsigned column,
				     uint32_t value, uint32_t *token);
