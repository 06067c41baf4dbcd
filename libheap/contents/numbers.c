#include "libheap/contents/numbers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

static uint64_t low_bits(uint64_t value, uint64_t width)
{
	return width < 64 ? value & ((UINT64_C(1) << width) - 1) : value;
}

static uint64_t bits_of(const struct rs_member *member, const uint8_t *bytes, uint64_t width)
{
	uint64_t words[2];

	memcpy(words, bytes, sizeof words);
	if (member->bit_offset)
		words[0] = words[0] >> member->bit_offset | words[1] << (64 - member->bit_offset);
	return low_bits(words[0], width);
}

static int format_integer(uint64_t encoding, uint64_t value, uint64_t width, char *text,
			  size_t size)
{
	uint64_t sign = UINT64_C(1) << (width - 1);

	if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
		return snprintf(text, size, "%" PRId64, (int64_t)((value ^ sign) - sign));
	return snprintf(text, size, "%" PRIu64, value);
}

/* The name of the value, or those of the single bits that make it up. */
static size_t name_value(Dwarf_Die type, uint64_t value, uint64_t width, char *text, size_t size)
{
	uint64_t unnamed = value;
	size_t used = 0;
	bool flags = true;
	Dwarf_Die child;

	for (RS_EACH_CHILD(child, &type)) {
		const char *name = dwarf_diename(&child);
		uint64_t constant;

		if (!name || !rs_die_number(&child, DW_AT_const_value, &constant))
			continue;
		constant = low_bits(constant, width);
		if (constant == value)
			return rs_min((size_t)snprintf(text, size, "%s", name), size - 1);
		flags &= (constant & (constant - 1)) == 0;
		if (constant & unnamed && used < size) {
			used += (size_t)snprintf(text + used, size - used, "%s%s",
						 used ? " | " : "", name);
			unnamed &= ~constant;
		}
	}
	return flags && unnamed == 0 && used < size ? used : 0;
}

static void format_enum(const struct rs_layout_of_type *layout, uint64_t value, uint64_t width,
			char text[RS_PHRASE_SIZE])
{
	uint64_t encoding = layout->encoding;
	Dwarf_Die base = layout->die;
	char number[32];
	size_t used =
		name_value(layout->die, value, width, text, RS_PHRASE_SIZE - 2 * sizeof number);

	if (rs_die_follow(&base, DW_AT_type, &base) && dwarf_peel_type(&base, &base) == 0)
		rs_die_number(&base, DW_AT_encoding, &encoding);
	format_integer(encoding, value, width, number, sizeof number);
	snprintf(text + used, RS_PHRASE_SIZE - used, used ? " (%s)" : "%s", number);
}

/* With the fewest digits that tell it from its neighbours. */
static bool format_float(const struct rs_layout_of_type *layout, const uint8_t *bytes,
			 char text[RS_PHRASE_SIZE])
{
	union {
		float single;
		double twice;
		long double extended;
	} number;
	long double value;

	memcpy(&number, bytes, sizeof number);
	if (layout->size == sizeof(float))
		value = number.single;
	else if (layout->size == sizeof(double))
		value = number.twice;
	else if (strcmp(layout->name, "long double") == 0)
		value = number.extended;
	else
		return false;
	for (int digits = 6; digits <= 21; digits++) {
		snprintf(text, RS_PHRASE_SIZE, "%.*Lg", digits, value);
		if (value == (layout->size == sizeof(float)    ? strtof(text, NULL)
			      : layout->size == sizeof(double) ? strtod(text, NULL)
							       : strtold(text, NULL)))
			break;
	}
	return true;
}

void rs_number_format(const struct rs_member *member, const uint8_t bytes[RS_WIDEST_NUMBER],
		      char text[RS_PHRASE_SIZE])
{
	const struct rs_layout_of_type *layout = member->layout;
	uint64_t encoding = layout->encoding;
	uint64_t width = member->bit_size ? member->bit_size : 8 * layout->size;
	uint64_t value = bits_of(member, bytes, width);

	if (encoding == DW_ATE_float && format_float(layout, bytes, text))
		return;
	if (width > 64 || encoding == DW_ATE_float || encoding == DW_ATE_complex_float) {
		text += sprintf(text, "0x");
		for (uint64_t i = rs_member_size(member); i-- > 0;)
			text += sprintf(text, "%02x", bytes[i]);
	} else if (layout->form == RS_FORM_ENUM) {
		format_enum(layout, value, width, text);
	} else if (encoding == DW_ATE_boolean && value <= 1) {
		snprintf(text, RS_PHRASE_SIZE, "%s", value ? "true" : "false");
	} else {
		int used = format_integer(encoding, value, width, text, RS_PHRASE_SIZE);

		if ((encoding == DW_ATE_UTF || strcmp(layout->name, "char") == 0) && value < 0x80 &&
		    isprint((int)value))
			sprintf(text + used, " '%c'", (char)value);
	}
}
