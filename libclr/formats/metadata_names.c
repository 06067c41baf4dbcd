/* The names of types, methods and fields. */
#include "libclr/formats/metadata_tables.h"

enum {
	MOST_NESTING = 32,
	SCOPE_IS_TYPE_REF = 3,
	VISIBILITY = 7,
	FIRST_NESTED_VISIBILITY = 2,
};

/* A name under construction. The first failure stays. */
struct name {
	const struct rs_metadata *metadata;
	char *text;
	size_t size, length;
	enum rs_decoded result;
};

static bool goes_on(struct name *name, enum rs_decoded result)
{
	if (name->result == RS_DECODED)
		name->result = result;
	return name->result == RS_DECODED;
}

static bool add_character(struct name *name, char character)
{
	if (name->length + 1 >= name->size)
		return false;
	name->text[name->length++] = character;
	return true;
}

static void add_string(struct name *name, uint32_t index)
{
	struct rs_blob heap = name->metadata->strings;
	struct rs_bits bits = rs_bits_over(name->metadata->input, heap.address, heap.size);
	char character;

	if (name->result != RS_DECODED)
		return;
	rs_bits_seek_byte(&bits, index);
	do
		character = (char)rs_bits_read(&bits, 8);
	while (character != '\0' && add_character(name, character));
	goes_on(name, bits.result);
}

static void add_cell(struct name *name, uint32_t token, unsigned column)
{
	struct rs_metadata_row row;

	if (goes_on(name, rs_metadata_read_row(name->metadata, token, &row)))
		add_string(name, row.cells[column]);
}

static enum rs_decoded finish(struct name *name)
{
	if (name->size > 0)
		name->text[name->result == RS_DECODED ? name->length : 0] = '\0';
	return name->result;
}

/* The type that a type is nested in, or 0. */
static uint32_t outer_type(struct name *name, uint32_t token)
{
	struct rs_metadata_row row;
	enum rs_decoded result;
	uint32_t nesting;

	if (!goes_on(name, rs_metadata_read_row(name->metadata, token, &row)))
		return 0;
	if (token >> 24 == RS_TOKEN_TYPE_REF >> 24) {
		uint32_t scope = row.cells[RS_TYPE_REF_SCOPE];

		return scope % 4 == SCOPE_IS_TYPE_REF
			       ? RS_TOKEN_TYPE_REF | (scope / 4 & RS_TOKEN_ROW)
			       : 0;
	}
	if ((row.cells[RS_TYPE_DEF_FLAGS] & VISIBILITY) < FIRST_NESTED_VISIBILITY)
		return 0;
	result = rs_metadata_find_row(name->metadata, RS_TABLE_NESTED_CLASS, RS_NESTED_INNER,
				      token & RS_TOKEN_ROW, &nesting);
	if (result == RS_DECODED)
		result = rs_metadata_read_row(name->metadata, nesting, &row);
	if (result == RS_DECODE_ABSENT ||
	    (result == RS_DECODED && row.cells[RS_NESTED_INNER] != (token & RS_TOKEN_ROW)))
		result = RS_DECODE_MALFORMED;
	return goes_on(name, result)
		       ? RS_TOKEN_TYPE_DEF | (row.cells[RS_NESTED_OUTER] & RS_TOKEN_ROW)
		       : 0;
}

static void add_type(struct name *name, uint32_t token)
{
	uint32_t kind = token & ~(uint32_t)RS_TOKEN_ROW, chain[MOST_NESTING];
	size_t depth = 0;

	if (kind != RS_TOKEN_TYPE_DEF && kind != RS_TOKEN_TYPE_REF)
		goes_on(name, RS_DECODE_ABSENT);
	for (; token && goes_on(name, depth < MOST_NESTING ? RS_DECODED : RS_DECODE_MALFORMED);
	     token = outer_type(name, token))
		chain[depth++] = token;
	while (depth-- > 0) {
		size_t before = name->length;

		add_cell(name, chain[depth], RS_TYPE_NAMESPACE);
		if (name->length > before)
			add_character(name, '.');
		add_cell(name, chain[depth], RS_TYPE_NAME);
		if (depth > 0)
			add_character(name, '+');
	}
}

enum rs_decoded rs_metadata_type_name(const struct rs_metadata *metadata, uint32_t token,
				      char *name, size_t size)
{
	struct name built = { .metadata = metadata, .text = name, .size = size };

	add_type(&built, token);
	return finish(&built);
}

enum rs_decoded rs_metadata_member_name(const struct rs_metadata *metadata, uint32_t token,
					char *name, size_t size)
{
	struct name built = { .metadata = metadata, .text = name, .size = size };

	if (token >> 24 == RS_TOKEN_METHOD_DEF >> 24)
		add_cell(&built, token, RS_METHOD_DEF_NAME);
	else if (token >> 24 == RS_TOKEN_FIELD >> 24)
		add_cell(&built, token, RS_FIELD_NAME);
	else
		goes_on(&built, RS_DECODE_ABSENT);
	return finish(&built);
}

enum rs_decoded rs_metadata_method_name(const struct rs_metadata *metadata, uint32_t token,
					char *name, size_t size)
{
	struct name built = { .metadata = metadata, .text = name, .size = size };
	uint32_t type;

	if (goes_on(&built, rs_metadata_method_owner(metadata, token, &type))) {
		add_type(&built, type);
		add_character(&built, '.');
		add_cell(&built, token, RS_METHOD_DEF_NAME);
	}
	return finish(&built);
}
