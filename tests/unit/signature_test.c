#include "tests/unit/unit.h"

#include <stdio.h>

#include "libclr/formats/signature.h"
#include "tests/encoders/own_input.h"

#define STATIC "\x00"
#define INSTANCE "\x20"
#define VOID "\x01"
#define INT "\x08"
#define DOUBLE "\x0d"
#define OBJECT "\x1c"
#define REF "\x10"
/* Rows of TypeDef, which describe() knows. */
#define SPAN "\x11\x04"
#define MIXED "\x11\x08"
#define LARGE "\x11\x0c"
#define PACKED "\x11\x10"
#define UNKNOWN "\x11\x14"
#define FIVE(type) type type type type type
#define PLAIN .generic_context = RS_CALL_NO_CONTEXT

static bool describe(void *context, const struct rs_type_question *question,
		     struct rs_value_layout *layout)
{
	static const struct rs_value_layout layouts[] = {
		{ 8, false, { RS_WORD_OBJECT } }, /* any type parameter */
		{ 12, false, { RS_WORD_INTERIOR, RS_WORD_INTEGER } },
		{ 16, false, { RS_WORD_FLOAT, RS_WORD_OBJECT } },
		{ 24, false, { RS_WORD_INTEGER, RS_WORD_FLOAT, RS_WORD_OBJECT } },
		{ 5, true, { RS_WORD_INTEGER } },
	};
	uint32_t row = question->token & RS_TOKEN_ROW;

	(void)context;
	if (row < RS_COUNT(layouts))
		*layout = layouts[row];
	return row < RS_COUNT(layouts);
}

/* Such as "o0 i8": each argument's kind and offset. Or why there are none. */
static const char *lay_out(const void *signature, size_t size, struct rs_call call)
{
	static char text[256];
	struct rs_cursor bytes = rs_cursor_over(signature, size);
	struct rs_arguments arguments;
	enum rs_decoded result;
	int length = 0;

	call.input = input_over(&bytes);
	call.signature.size = (uint32_t)size;
	call.describe = describe;
	result = rs_signature_arguments(&call, &arguments);
	snprintf(text, sizeof text, "%s", result == RS_DECODED ? "" : rs_decoded_text(result));
	for (uint32_t i = 0; i < arguments.count; i++)
		length += snprintf(text + length, sizeof text - (size_t)length, "%s%c%u",
				   i ? " " : "", "oimt"[arguments.at[i].kind],
				   arguments.at[i].offset);
	return text;
}

#define check(signature, expected, ...)                                                     \
	assert_string_equal(                                                                \
		lay_out(signature, sizeof(signature) - 1, (struct rs_call){ __VA_ARGS__ }), \
		expected)

static void arguments_take_registers_and_then_the_stack(void **state)
{
	(void)state;
	check(STATIC "\x04" VOID OBJECT DOUBLE INT REF INT, "o0 i16", PLAIN);
	check(STATIC "\x08" VOID FIVE(INT) OBJECT INT OBJECT, "o40 o112", PLAIN);
	check(STATIC "\x10" VOID FIVE(DOUBLE) FIVE(DOUBLE) FIVE(INT) "\x0e", "o40", PLAIN);
	check(STATIC "\x11" VOID FIVE(DOUBLE) FIVE(DOUBLE) FIVE(INT) INT OBJECT, "o120", PLAIN);
}

static void hidden_arguments_come_first(void **state)
{
	(void)state;
	check(INSTANCE "\x01" VOID OBJECT, "o0 o8", PLAIN);
	check(INSTANCE "\x01" VOID OBJECT, "i0 o8", .this_is_interior = true);
	check(INSTANCE "\x01" VOID OBJECT, "o0", .without_this = true);
	check(INSTANCE "\x01" LARGE OBJECT, "o0 i8 m16 o24",
	      .generic_context = RS_CALL_METHOD_CONTEXT);
	check(STATIC "\x01" SPAN OBJECT, "t0 o8", .generic_context = RS_CALL_TYPE_CONTEXT);
	check(STATIC "\x01" PACKED OBJECT, "i0 o8", PLAIN);
}

static void a_struct_is_never_split(void **state)
{
	(void)state;
	check(STATIC "\x03" VOID SPAN MIXED OBJECT, "i0 o16 o24", PLAIN);
	check(STATIC "\x07" VOID FIVE(INT) SPAN OBJECT, "i104 o40", PLAIN);
	check(STATIC "\x03" VOID PACKED LARGE OBJECT, "o128 o0", PLAIN);
	check(STATIC "\x0b" VOID FIVE(DOUBLE) DOUBLE DOUBLE DOUBLE MIXED INT OBJECT, "o112 o8",
	      PLAIN);
	check(STATIC "\x02" VOID "\x16" OBJECT, "i0 o16", PLAIN);
}

static void compound_types_are_skipped_whole(void **state)
{
	(void)state;
	/* A modifier, List<int>, int[0..3,], a function pointer, Span<object> and two parameters.
	 */
	check("\x10\x01\x07" VOID "\x1f\x81\x01" REF INT "\x15\x12\x05\x01" INT "\x14" INT
	      "\x02\x01\x04\x01\x00"
	      "\x1b\x00\x01" OBJECT OBJECT "\x15" SPAN "\x01" OBJECT "\x13\x00\x1e\x00",
	      "i0 o8 o16 i32 o104 o112", PLAIN);
}

static void what_is_not_known_is_not_guessed(void **state)
{
	(void)state;
	check(STATIC "\x02" VOID OBJECT UNKNOWN, "does not say", PLAIN);
	check(STATIC "\x01" UNKNOWN OBJECT, "does not say", PLAIN);
	check(INSTANCE "\x01" UNKNOWN INT, "o0", PLAIN);
	check("\x05\x01" VOID OBJECT, "does not say", PLAIN);
}

static void bad_signatures_are_malformed(void **state)
{
	uint8_t deep[4096] = { 0, 1, 1 };

	(void)state;
	check("", "is malformed", PLAIN);
	check(STATIC "\x02" VOID OBJECT, "is malformed", PLAIN);
	check(STATIC "\x01" VOID VOID, "is malformed", PLAIN);
	check(STATIC "\x01" VOID "\x17", "is malformed", PLAIN);
	check(STATIC "\xdf\xff\xff\xff" VOID OBJECT, "is malformed", PLAIN);
	memset(deep + 3, 0x15, sizeof deep - 3);
	assert_string_equal(lay_out(deep, sizeof deep, (struct rs_call){ 0 }), "is malformed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arguments_take_registers_and_then_the_stack),
		cmocka_unit_test(hidden_arguments_come_first),
		cmocka_unit_test(a_struct_is_never_split),
		cmocka_unit_test(compound_types_are_skipped_whole),
		cmocka_unit_test(what_is_not_known_is_not_guessed),
		cmocka_unit_test(bad_signatures_are_malformed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
