/* Finding the streams and the rows. */
#include <string.h>

#include "base/util.h"
#include "libclr/formats/elements.h"
#include "libclr/formats/metadata_tables.h"

enum {
	METADATA_MAGIC = 0x424a5342,
	MOST_STREAMS = 16,
	STREAM_NAME_SIZE = 32,
	WIDE_STRINGS = 0x01,
	WIDE_GUIDS = 0x02,
	WIDE_BLOBS = 0x04,
	EXTRA_WORD = 0x40,
};

/* The tables, and then what else a column can hold. */
enum column {
	MODULE,
	TYPE_REF,
	TYPE_DEF,
	FIELD_POINTER,
	FIELD,
	METHOD_POINTER,
	METHOD_DEF,
	PARAM_POINTER,
	PARAM,
	INTERFACE_IMPL,
	MEMBER_REF,
	CONSTANT,
	CUSTOM_ATTRIBUTE,
	FIELD_MARSHAL,
	DECL_SECURITY,
	CLASS_LAYOUT,
	FIELD_LAYOUT,
	STANDALONE_SIG,
	EVENT_MAP,
	EVENT_POINTER,
	EVENT,
	PROPERTY_MAP,
	PROPERTY_POINTER,
	PROPERTY,
	METHOD_SEMANTICS,
	METHOD_IMPL,
	MODULE_REF,
	TYPE_SPEC,
	IMPL_MAP,
	FIELD_RVA,
	EDIT_LOG,
	EDIT_MAP,
	ASSEMBLY,
	ASSEMBLY_PROCESSOR,
	ASSEMBLY_OS,
	ASSEMBLY_REF,
	ASSEMBLY_REF_PROCESSOR,
	ASSEMBLY_REF_OS,
	FILES,
	EXPORTED_TYPE,
	MANIFEST_RESOURCE,
	NESTED_CLASS,
	GENERIC_PARAM,
	METHOD_SPEC,
	GENERIC_CONSTRAINT,
	U16,
	U32,
	STRING,
	GUID,
	BLOB,
	/* A row of one of several tables. */
	ANY_TYPE,
	HAS_CONSTANT,
	HAS_ATTRIBUTE,
	HAS_MARSHAL,
	HAS_SECURITY,
	MEMBER_PARENT,
	HAS_SEMANTICS,
	ANY_METHOD,
	FORWARDED,
	IMPLEMENTATION,
	ATTRIBUTE_TYPE,
	SCOPE,
	GENERIC_OWNER,
	COLUMN_KINDS,
};

_Static_assert((int)U16 == RS_METADATA_TABLES, "every table is listed");

struct list {
	const uint8_t *at;
	size_t count;
};

#define LIST(...)                                                                          \
	{                                                                                  \
		(const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }) \
	}

/* A table's columns, or the tables that a column chooses from. */
static const struct list schema[COLUMN_KINDS] = {
	[MODULE] = LIST(U16, STRING, GUID, GUID, GUID),
	[TYPE_REF] = LIST(SCOPE, STRING, STRING),
	[TYPE_DEF] = LIST(U32, STRING, STRING, ANY_TYPE, FIELD, METHOD_DEF),
	[FIELD_POINTER] = LIST(FIELD),
	[FIELD] = LIST(U16, STRING, BLOB),
	[METHOD_POINTER] = LIST(METHOD_DEF),
	[METHOD_DEF] = LIST(U32, U16, U16, STRING, BLOB, PARAM),
	[PARAM_POINTER] = LIST(PARAM),
	[PARAM] = LIST(U16, U16, STRING),
	[INTERFACE_IMPL] = LIST(TYPE_DEF, ANY_TYPE),
	[MEMBER_REF] = LIST(MEMBER_PARENT, STRING, BLOB),
	[CONSTANT] = LIST(U16, HAS_CONSTANT, BLOB),
	[CUSTOM_ATTRIBUTE] = LIST(HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB),
	[FIELD_MARSHAL] = LIST(HAS_MARSHAL, BLOB),
	[DECL_SECURITY] = LIST(U16, HAS_SECURITY, BLOB),
	[CLASS_LAYOUT] = LIST(U16, U32, TYPE_DEF),
	[FIELD_LAYOUT] = LIST(U32, FIELD),
	[STANDALONE_SIG] = LIST(BLOB),
	[EVENT_MAP] = LIST(TYPE_DEF, EVENT),
	[EVENT_POINTER] = LIST(EVENT),
	[EVENT] = LIST(U16, STRING, ANY_TYPE),
	[PROPERTY_MAP] = LIST(TYPE_DEF, PROPERTY),
	[PROPERTY_POINTER] = LIST(PROPERTY),
	[PROPERTY] = LIST(U16, STRING, BLOB),
	[METHOD_SEMANTICS] = LIST(U16, METHOD_DEF, HAS_SEMANTICS),
	[METHOD_IMPL] = LIST(TYPE_DEF, ANY_METHOD, ANY_METHOD),
	[MODULE_REF] = LIST(STRING),
	[TYPE_SPEC] = LIST(BLOB),
	[IMPL_MAP] = LIST(U16, FORWARDED, STRING, MODULE_REF),
	[FIELD_RVA] = LIST(U32, FIELD),
	[EDIT_LOG] = LIST(U32, U32),
	[EDIT_MAP] = LIST(U32),
	[ASSEMBLY] = LIST(U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING),
	[ASSEMBLY_PROCESSOR] = LIST(U32),
	[ASSEMBLY_OS] = LIST(U32, U32, U32),
	[ASSEMBLY_REF] = LIST(U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB),
	[ASSEMBLY_REF_PROCESSOR] = LIST(U32, ASSEMBLY_REF),
	[ASSEMBLY_REF_OS] = LIST(U32, U32, U32, ASSEMBLY_REF),
	[FILES] = LIST(U32, STRING, BLOB),
	[EXPORTED_TYPE] = LIST(U32, U32, STRING, STRING, IMPLEMENTATION),
	[MANIFEST_RESOURCE] = LIST(U32, U32, STRING, IMPLEMENTATION),
	[NESTED_CLASS] = LIST(TYPE_DEF, TYPE_DEF),
	[GENERIC_PARAM] = LIST(U16, U16, GENERIC_OWNER, STRING),
	[METHOD_SPEC] = LIST(ANY_METHOD, BLOB),
	[GENERIC_CONSTRAINT] = LIST(GENERIC_PARAM, ANY_TYPE),

	[ANY_TYPE] = LIST(TYPE_DEF, TYPE_REF, TYPE_SPEC),
	[HAS_CONSTANT] = LIST(FIELD, PARAM, PROPERTY),
	[HAS_ATTRIBUTE] = LIST(METHOD_DEF, FIELD, TYPE_REF, TYPE_DEF, PARAM, INTERFACE_IMPL,
			       MEMBER_REF, MODULE, DECL_SECURITY, PROPERTY, EVENT, STANDALONE_SIG,
			       MODULE_REF, TYPE_SPEC, ASSEMBLY, ASSEMBLY_REF, FILES, EXPORTED_TYPE,
			       MANIFEST_RESOURCE, GENERIC_PARAM, GENERIC_CONSTRAINT, METHOD_SPEC),
	[HAS_MARSHAL] = LIST(FIELD, PARAM),
	[HAS_SECURITY] = LIST(TYPE_DEF, METHOD_DEF, ASSEMBLY),
	[MEMBER_PARENT] = LIST(TYPE_DEF, TYPE_REF, MODULE_REF, METHOD_DEF, TYPE_SPEC),
	[HAS_SEMANTICS] = LIST(EVENT, PROPERTY),
	[ANY_METHOD] = LIST(METHOD_DEF, MEMBER_REF),
	[FORWARDED] = LIST(FIELD, METHOD_DEF),
	[IMPLEMENTATION] = LIST(FILES, ASSEMBLY_REF, EXPORTED_TYPE),
	/* MODULE, with its one row, stands for the tags that are not used. */
	[ATTRIBUTE_TYPE] = LIST(MODULE, MODULE, METHOD_DEF, MEMBER_REF, MODULE),
	[SCOPE] = LIST(MODULE, MODULE_REF, ASSEMBLY_REF, TYPE_REF),
	[GENERIC_OWNER] = LIST(TYPE_DEF, METHOD_DEF),
};

/* Whether a column takes 4 bytes and not 2. */
static bool is_wide(const struct rs_metadata *metadata, uint32_t heaps, enum column column)
{
	const struct list *choices = &schema[column];
	uint32_t most_rows = 0, room = 1 << 16;

	if (column < U16)
		return metadata->tables[column].rows >= room;
	if (column <= BLOB)
		return column == U32 || (column == STRING && heaps & WIDE_STRINGS) ||
		       (column == GUID && heaps & WIDE_GUIDS) ||
		       (column == BLOB && heaps & WIDE_BLOBS);
	for (size_t i = 0; i < choices->count; i++)
		most_rows = (uint32_t)rs_max(most_rows, metadata->tables[choices->at[i]].rows);
	for (size_t tags = 1; tags < choices->count; tags *= 2)
		room /= 2;
	return most_rows >= room;
}

static enum rs_decoded open_tables(struct rs_metadata *metadata, struct rs_blob stream)
{
	struct rs_bits bits = rs_bits_over(metadata->input, stream.address, stream.size);
	uint64_t present, at;
	uint32_t heaps;

	rs_bits_seek_byte(&bits, 6);
	heaps = rs_bits_read(&bits, 16);
	present = rs_bits_read(&bits, 32);
	present |= (uint64_t)rs_bits_read(&bits, 32) << 32;
	rs_bits_skip_bytes(&bits, 8); /* which are sorted */
	rs_bits_require(&bits, present >> RS_METADATA_TABLES == 0);
	for (unsigned i = 0; i < RS_METADATA_TABLES; i++) {
		metadata->tables[i].rows = present >> i & 1 ? rs_bits_read(&bits, 32) : 0;
		rs_bits_require(&bits, metadata->tables[i].rows <= RS_TOKEN_ROW);
	}
	at = rs_bits_byte(&bits) + (heaps & EXTRA_WORD ? 4 : 0);
	for (unsigned i = 0; i < RS_METADATA_TABLES; i++) {
		struct rs_metadata_table *table = &metadata->tables[i];

		for (size_t column = 0; column < schema[i].count; column++) {
			table->widths[column] =
				is_wide(metadata, heaps, schema[i].at[column]) ? 4 : 2;
			table->row_size += table->widths[column];
		}
		table->address = stream.address + at;
		at += (uint64_t)table->rows * table->row_size;
	}
	rs_bits_require(&bits, at <= stream.size);
	return bits.result;
}

static struct rs_blob read_stream(struct rs_bits *bits, char name[STREAM_NAME_SIZE])
{
	uint32_t offset = rs_bits_read(bits, 32), size = rs_bits_read(bits, 32);
	size_t length = 0;

	while ((name[length] = (char)rs_bits_read(bits, 8)) != '\0')
		length += rs_bits_require(bits, length + 1 < STREAM_NAME_SIZE);
	rs_bits_seek_byte(bits, rs_align_up(rs_bits_byte(bits), 4));
	rs_bits_require(bits, (uint64_t)offset + size <= bits->size);
	return (struct rs_blob){ bits->address + offset, size };
}

enum rs_decoded rs_metadata_open(struct rs_metadata *metadata, const struct rs_pe *pe)
{
	struct rs_bits bits = rs_pe_bits(pe, pe->metadata.rva);
	struct rs_blob tables = { 0 };
	uint32_t count;

	*metadata = (struct rs_metadata){ .input = pe->input };
	rs_bits_require(&bits, pe->metadata.size <= bits.size);
	bits.size = pe->metadata.size;
	rs_bits_require(&bits, rs_bits_read(&bits, 32) == METADATA_MAGIC);
	rs_bits_skip_bytes(&bits, 8);
	rs_bits_skip_bytes(&bits, rs_bits_read(&bits, 32)); /* the runtime's version, as text */
	rs_bits_skip_bytes(&bits, 2);
	count = rs_bits_read(&bits, 16);
	for (uint32_t i = 0; i < count && rs_bits_require(&bits, count <= MOST_STREAMS); i++) {
		char name[STREAM_NAME_SIZE];
		struct rs_blob stream = read_stream(&bits, name);

		if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
			tables = stream;
		else if (strcmp(name, "#Strings") == 0)
			metadata->strings = stream;
		else if (strcmp(name, "#Blob") == 0)
			metadata->blobs = stream;
	}
	if (rs_bits_good(&bits))
		rs_bits_fail(&bits, open_tables(metadata, tables));
	if (!rs_bits_good(&bits))
		*metadata = (struct rs_metadata){ .input = pe->input };
	return bits.result;
}

enum rs_decoded rs_metadata_read_row(const struct rs_metadata *metadata, uint32_t token,
				     struct rs_metadata_row *row)
{
	const struct rs_metadata_table *table;
	uint64_t index = (uint64_t)(token & RS_TOKEN_ROW) - 1;
	struct rs_bits bits;

	*row = (struct rs_metadata_row){ 0 };
	if (token >> 24 >= RS_METADATA_TABLES || index >= metadata->tables[token >> 24].rows)
		return RS_DECODE_ABSENT;
	table = &metadata->tables[token >> 24];
	bits = rs_bits_over(metadata->input, table->address + index * table->row_size,
			    table->row_size);
	for (size_t i = 0; i < RS_METADATA_COLUMNS; i++)
		row->cells[i] = rs_bits_read(&bits, 8U * table->widths[i]);
	return bits.result;
}

enum rs_decoded rs_metadata_find_row(const struct rs_metadata *metadata,
				     enum rs_metadata_table_number table, unsigned column,
				     uint32_t value, uint32_t *token)
{
	uint32_t low = 0, high = metadata->tables[table].rows;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		struct rs_metadata_row row;
		enum rs_decoded result =
			rs_metadata_read_row(metadata, (uint32_t)table << 24 | (middle + 1), &row);

		if (result != RS_DECODED)
			return result;
		if (row.cells[column] <= value)
			low = middle + 1;
		else
			high = middle;
	}
	*token = (uint32_t)table << 24 | low;
	return low > 0 ? RS_DECODED : RS_DECODE_ABSENT;
}

enum rs_decoded rs_metadata_method_owner(const struct rs_metadata *metadata, uint32_t token,
					 uint32_t *type)
{
	uint32_t row = token - RS_TOKEN_METHOD_DEF;

	if (row == 0 || row > metadata->tables[METHOD_DEF].rows)
		return RS_DECODE_ABSENT;
	/* Edited metadata lists a type's methods through a further table. */
	if (metadata->tables[METHOD_POINTER].rows > 0)
		return RS_DECODE_CANNOT_TELL;
	return rs_metadata_find_row(metadata, RS_TABLE_TYPE_DEF, RS_TYPE_DEF_METHODS, row, type);
}

enum rs_decoded rs_metadata_signature(const struct rs_metadata *metadata, uint32_t token,
				      struct rs_blob *signature)
{
	struct rs_bits bits =
		rs_bits_over(metadata->input, metadata->blobs.address, metadata->blobs.size);
	struct rs_metadata_row row;

	if (token >> 24 != METHOD_DEF && token >> 24 != FIELD)
		return RS_DECODE_ABSENT;
	rs_bits_fail(&bits, rs_metadata_read_row(metadata, token, &row));
	rs_bits_seek_byte(
		&bits,
		row.cells[token >> 24 == FIELD ? RS_FIELD_SIGNATURE : RS_METHOD_DEF_SIGNATURE]);
	signature->size = rs_read_compressed(&bits);
	signature->address = bits.address + rs_bits_byte(&bits);
	rs_bits_require(&bits, rs_bits_byte(&bits) + signature->size <= bits.size);
	return bits.result;
}
