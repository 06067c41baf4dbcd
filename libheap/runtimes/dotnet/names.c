/* Types, keys and values, as C# writes them. */
#include "libheap/runtimes/dotnet/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "libheap/types/literals.h"

enum {
	KEY_SIZE = 80,
	HIGH_SURROGATE = 0xd800,
	LOW_SURROGATE = 0xdc00,
	SURROGATE_BITS = 10,
	FIRST_PAIRED = 0x10000,
};

static uint64_t object_in(struct rs_types *types, uint64_t start)
{
	return rs_ranges_hold(&types->heap->traced, start) ? start : 0;
}

static const struct rs_type *type_of(struct rs_types *types, uint64_t object)
{
	const struct rs_dn_class *class = rs_dn_named_class(types, object);

	return class ? class->type : NULL;
}

static size_t size_of(enum rs_element element)
{
	if (element == RS_ELEMENT_BOOLEAN || element == RS_ELEMENT_CHAR)
		return element == RS_ELEMENT_CHAR ? sizeof(uint16_t) : 1;
	if (element >= RS_ELEMENT_INT8 && element < RS_ELEMENT_FLOAT)
		return (size_t)1 << (element - RS_ELEMENT_INT8) / 2;
	return element == RS_ELEMENT_FLOAT ? sizeof(float) : RS_WORD;
}

static void write_number(const struct rs_heap *heap, enum rs_element element, uint64_t slot,
			 char *text, size_t size)
{
	unsigned unused_bits = (unsigned)(64 - 8 * size_of(element));
	union {
		uint64_t bits;
		float single;
		double real;
	} number = { 0 };

	rs_memory_read(&heap->subject->image->memory, slot, &number, size_of(element));
	if (element == RS_ELEMENT_CLASS && number.bits == 0)
		snprintf(text, size, "null");
	else if (element == RS_ELEMENT_BOOLEAN)
		snprintf(text, size, "%s", number.bits ? "true" : "false");
	else if (element == RS_ELEMENT_CHAR)
		snprintf(text, size,
			 number.bits < 0x7f && isprint((int)number.bits) ? "'%c'" : "'\\u%04x'",
			 (unsigned)number.bits);
	else if (element == RS_ELEMENT_FLOAT)
		snprintf(text, size, "%.9g", (double)number.single);
	else if (element == RS_ELEMENT_DOUBLE)
		rs_write_double(number.real, text, size);
	else if (element > RS_ELEMENT_DOUBLE)
		snprintf(text, size, "0x%" PRIx64, number.bits);
	else if ((element - RS_ELEMENT_INT8) % 2 == 0)
		snprintf(text, size, "%" PRId64,
			 (int64_t)(number.bits << unused_bits) >> unused_bits);
	else
		snprintf(text, size, "%" PRIu64, number.bits);
}

static size_t write_scalar(struct rs_types *types, const struct rs_object_member *member,
			   char *text, size_t size)
{
	write_number(types->heap, (enum rs_element)member->scalar, member->slot, text, size);
	return size_of((enum rs_element)member->scalar);
}

static void express_text(const struct rs_heap *heap, uint64_t first, uint64_t length,
			 struct rs_literal *literal)
{
	size_t used = 0;

	literal->is_text = true;
	literal->text[0] = '\0';
	for (uint64_t i = 0; i < length && !literal->cut; i++) {
		uint32_t unit = (uint16_t)rs_heap_bits(heap, first + 2 * i);
		uint32_t high = unit - HIGH_SURROGATE;
		uint32_t low =
			(uint16_t)rs_heap_bits(heap, first + 2 * i + 2) - (uint32_t)LOW_SURROGATE;
		bool paired = i + 1 < length && (high | low) >> SURROGATE_BITS == 0;

		i += paired;
		literal->cut = !rs_append_character(
			literal->text, literal->size, &used,
			paired ? FIRST_PAIRED + (high << SURROGATE_BITS | low) : unit);
	}
}

static bool express(struct rs_types *types, uint64_t object, struct rs_literal *literal)
{
	const struct rs_heap *heap = types->heap;
	const struct rs_dn *dn = heap->runtime_state;
	const struct rs_dn_class *class = rs_dn_class_of(dn, object);

	if (!class)
		return false;
	uint64_t first = rs_dn_elements(class, object);
	uint64_t length = rs_dn_length(dn, object);

	if (class->is_string)
		express_text(heap, object + rs_clr_offset(dn->clr, RS_CLR_STRING_TEXT), length,
			     literal);
	else if (class->is_array && class->scalar == RS_ELEMENT_UINT8)
		rs_express_bytes(heap->subject->modules, (struct rs_range){ first, first + length },
				 literal);
	else if (!class->is_array && class->scalar != 0)
		write_number(heap, class->scalar, object + RS_WORD, literal->text, literal->size);
	else
		return false;
	return true;
}

static void write_key(struct rs_types *types, const struct rs_object_member *member, char *text,
		      size_t size)
{
	uint64_t object = rs_heap_word(types->heap, member->key);
	const struct rs_type *type =
		member->scalar_key == RS_ELEMENT_CLASS ? type_of(types, object) : NULL;
	char value[KEY_SIZE];
	struct rs_literal literal = { .text = value, .size = sizeof value };

	if (!type)
		write_number(types->heap, (enum rs_element)member->scalar_key, member->key, text,
			     size);
	else if (!express(types, object, &literal))
		snprintf(text, size, "<%s at 0x%" PRIx64 ">", type->name, object);
	else
		snprintf(text, size, literal.is_text ? "\"%s\"%s" : "%s%s", value,
			 literal.cut ? "..." : "");
}

static void spell(struct rs_types *types, const struct rs_object_member *member, bool contents,
		  char *text, size_t size)
{
	char key[2 * KEY_SIZE] = "...";

	if (member->kind == RS_MEMBER_VALUE && contents)
		write_key(types, member, key, sizeof key);
	else if (member->index != RS_DN_NO_INDEX)
		snprintf(key, sizeof key, "%" PRIu64, member->index);
	if (member->kind == RS_MEMBER_KEY)
		snprintf(text, size, ".Keys[...]%s", member->step + strlen(RS_DN_KEY_STEP));
	else if (member->kind == RS_MEMBER_ATTRIBUTE)
		snprintf(text, size, "%s", member->step);
	else
		snprintf(text, size, "[%s]%s", key, member->step + strlen(RS_DN_ENTRY_STEP));
}

static const char *detour_to(struct rs_types *types, const struct rs_type *type)
{
	return rs_types_text(types, RS_DN_DETOUR "%s)", type->name);
}

const struct rs_naming rs_dn_names = { object_in, type_of,      rs_dn_visit_members, spell,
				       express,   rs_dn_advise, detour_to,           write_scalar };
