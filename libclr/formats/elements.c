#include "libclr/formats/elements.h"

#include "libclr/formats/metadata.h"

enum {
	MOST_DEPTH = 64
};

uint32_t rs_read_compressed(struct rs_bits *bits)
{
	uint32_t value = rs_bits_read(bits, 8);
	unsigned more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;

	rs_bits_require(bits, value < 0xe0);
	if (more > 0)
		value &= 0x3f;
	while (more-- > 0)
		value = value << 8 | rs_bits_read(bits, 8);
	return rs_bits_good(bits) ? value : 0;
}

uint32_t rs_type_token(uint32_t coded)
{
	static const uint32_t kinds[] = { RS_TOKEN_TYPE_DEF, RS_TOKEN_TYPE_REF,
					  RS_TOKEN_TYPE_SPEC };

	return coded % 4 < 3 && coded / 4 <= RS_TOKEN_ROW ? kinds[coded % 4] | coded / 4 : 0;
}

static void skip_counted_numbers(struct rs_bits *bits)
{
	for (uint32_t left = rs_read_compressed(bits); left > 0 && rs_bits_good(bits); left--)
		rs_read_compressed(bits);
}

/* NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it. */
static void skip_types(struct rs_bits *bits, uint32_t count, unsigned depth)
{
	while (count > 0 && rs_bits_require(bits, depth < MOST_DEPTH)) {
		uint32_t element = rs_bits_read(bits, 8);

		switch (element) {
		case RS_ELEMENT_REQUIRED_MODIFIER:
		case RS_ELEMENT_OPTIONAL_MODIFIER:
		case RS_ELEMENT_R2R_MODULE:
			rs_read_compressed(bits);
			continue; /* a type follows */
		case RS_ELEMENT_POINTER:
		case RS_ELEMENT_BYREF:
		case RS_ELEMENT_VECTOR:
		case RS_ELEMENT_R2R_NATIVE_LAYOUT:
		case RS_ELEMENT_SENTINEL:
		case RS_ELEMENT_PINNED:
			continue;
		case RS_ELEMENT_VALUE_TYPE:
		case RS_ELEMENT_CLASS:
		case RS_ELEMENT_TYPE_PARAMETER:
		case RS_ELEMENT_METHOD_PARAMETER:
		case RS_ELEMENT_R2R_PARAMETER:
			rs_read_compressed(bits);
			break;
		case RS_ELEMENT_ARRAY:
			skip_types(bits, 1, depth + 1);
			rs_read_compressed(bits);   /* its rank */
			skip_counted_numbers(bits); /* sizes */
			skip_counted_numbers(bits); /* lower bounds */
			break;
		case RS_ELEMENT_INSTANCE:
			skip_types(bits, 1, depth + 1);
			skip_types(bits, rs_read_compressed(bits), depth + 1);
			break;
		case RS_ELEMENT_FUNCTION_POINTER:
			if (rs_bits_read(bits, 8) & RS_CONVENTION_GENERIC)
				rs_read_compressed(bits);
			skip_types(bits, rs_read_compressed(bits) + 1, depth + 1);
			break;
		case RS_ELEMENT_TYPED_REFERENCE:
		case RS_ELEMENT_NATIVE_INT:
		case RS_ELEMENT_NATIVE_UINT:
		case RS_ELEMENT_OBJECT:
		case RS_ELEMENT_R2R_CANON:
			break;
		default:
			rs_bits_require(bits,
					element >= RS_ELEMENT_VOID && element <= RS_ELEMENT_STRING);
		}
		count--;
	}
}

void rs_skip_type(struct rs_bits *bits)
{
	skip_types(bits, 1, 0);
}
