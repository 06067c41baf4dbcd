#include "libclr/formats/signature.h"

#include "base/util.h"
#include "libclr/formats/elements.h"

enum {
	WORD = 8,
	FLOAT_REGISTERS = 8,
	MOST_IN_REGISTERS = 16, /* bytes of one value */
	MOST_SIGNATURE = 1 << 16,
};

struct layout {
	const struct rs_call *call;
	struct rs_bits bits; /* the signature; its result is that of the whole */
	struct rs_arguments *arguments;
	uint32_t integers, floats, stack; /* registers and bytes taken */
	bool lost;                        /* there may or may not be a return buffer */
};

static struct rs_value_layout one_word(enum rs_word_class class)
{
	return (struct rs_value_layout){ .size = WORD, .words = { (uint8_t) class } };
}

static bool ask(struct layout *layout, const struct rs_type_question *question,
		struct rs_value_layout *value)
{
	const struct rs_call *call = layout->call;

	*value = (struct rs_value_layout){ 0 };
	return rs_bits_good(&layout->bits) && call->describe &&
	       call->describe(call->context, question, value) && value->size > 0 &&
	       value->size <= WORD * RS_VALUE_MOST_WORDS;
}

static uint32_t read_element(struct rs_bits *bits)
{
	for (;;) {
		uint32_t element = rs_bits_read(bits, 8);

		if (element != RS_ELEMENT_REQUIRED_MODIFIER &&
		    element != RS_ELEMENT_OPTIONAL_MODIFIER)
			return element;
		rs_read_compressed(bits);
	}
}

/* Reads a type. False if its layout is not known. That of void has size 0. */
static bool read_value(struct layout *layout, struct rs_value_layout *value)
{
	struct rs_bits start = layout->bits;
	uint32_t element = read_element(&start);
	uint64_t element_at = rs_bits_byte(&start) - 1;
	struct rs_type_question question = { .type.address = start.address + element_at };

	rs_skip_type(&layout->bits);
	if (!rs_bits_good(&layout->bits))
		return false;
	question.type.size = (uint32_t)(rs_bits_byte(&layout->bits) - element_at);
	*value = one_word(RS_WORD_INTEGER);
	if (element == RS_ELEMENT_INSTANCE) {
		question.form = RS_FORM_INSTANCE;
		element = rs_bits_read(&start, 8);
		rs_bits_require(&layout->bits,
				element == RS_ELEMENT_CLASS || element == RS_ELEMENT_VALUE_TYPE);
	}
	switch (element) {
	case RS_ELEMENT_VOID:
		value->size = 0;
		return true;
	case RS_ELEMENT_FLOAT:
	case RS_ELEMENT_DOUBLE:
		*value = one_word(RS_WORD_FLOAT);
		return true;
	case RS_ELEMENT_STRING:
	case RS_ELEMENT_CLASS:
	case RS_ELEMENT_ARRAY:
	case RS_ELEMENT_OBJECT:
	case RS_ELEMENT_VECTOR:
		*value = one_word(RS_WORD_OBJECT);
		return true;
	case RS_ELEMENT_BYREF:
		*value = one_word(RS_WORD_INTERIOR);
		return true;
	case RS_ELEMENT_TYPED_REFERENCE:
		*value =
			(struct rs_value_layout){ .size = 2 * WORD, .words = { RS_WORD_INTERIOR } };
		return true;
	case RS_ELEMENT_VALUE_TYPE:
		question.token = rs_type_token(rs_read_compressed(&start));
		return ask(layout, &question, value);
	case RS_ELEMENT_TYPE_PARAMETER:
	case RS_ELEMENT_METHOD_PARAMETER:
		question.form = element == RS_ELEMENT_TYPE_PARAMETER ? RS_FORM_TYPE_PARAMETER
								     : RS_FORM_METHOD_PARAMETER;
		question.index = rs_read_compressed(&start);
		return ask(layout, &question, value);
	default: /* an integer or an unmanaged pointer */
		return rs_bits_require(&layout->bits, element <= RS_ELEMENT_FUNCTION_POINTER);
	}
}

static void report(struct layout *layout, uint32_t offset, enum rs_argument_kind kind)
{
	struct rs_arguments *arguments = layout->arguments;

	if (layout->lost || arguments->count == RS_ARGUMENTS_MOST)
		rs_bits_fail(&layout->bits, RS_DECODE_CANNOT_TELL);
	else
		arguments->at[arguments->count++] = (struct rs_argument){ offset, kind };
}

static void pass_hidden(struct layout *layout, enum rs_argument_kind kind)
{
	report(layout, layout->integers++ * WORD, kind);
}

static bool suits_registers(const struct rs_value_layout *value)
{
	return value->size <= MOST_IN_REGISTERS && !value->in_memory;
}

/* A value goes whole into registers, or whole onto the stack. */
static void pass(struct layout *layout, const struct rs_value_layout *value)
{
	uint32_t words = (value->size + WORD - 1) / WORD, floats = 0;
	bool in_registers;

	for (uint32_t i = 0; i < words; i++)
		floats += value->words[i] == RS_WORD_FLOAT;
	in_registers = suits_registers(value) && layout->floats + floats <= FLOAT_REGISTERS &&
		       layout->integers + words - floats <= RS_TRANSITION_REGISTERS;
	for (uint32_t i = 0; i < words; i++) {
		uint32_t offset = RS_TRANSITION_STACK + layout->stack;

		if (!in_registers)
			layout->stack += WORD;
		else if (value->words[i] == RS_WORD_FLOAT)
			layout->floats++;
		else
			offset = layout->integers++ * WORD;
		if (value->words[i] == RS_WORD_OBJECT)
			report(layout, offset, RS_ARGUMENT_OBJECT);
		else if (value->words[i] == RS_WORD_INTERIOR)
			report(layout, offset, RS_ARGUMENT_INTERIOR);
	}
}

/* `this`, the return buffer and the generic context come first, in this order. */
static void pass_hidden_arguments(struct layout *layout, uint32_t convention)
{
	const struct rs_call *call = layout->call;
	struct rs_value_layout returned;

	if (convention & RS_CONVENTION_HAS_THIS && !call->without_this)
		pass_hidden(layout,
			    call->this_is_interior ? RS_ARGUMENT_INTERIOR : RS_ARGUMENT_OBJECT);
	/* The buffer itself is always on the stack, so it only matters for what it displaces. */
	layout->lost = !read_value(layout, &returned);
	if (!layout->lost && !suits_registers(&returned))
		pass_hidden(layout, RS_ARGUMENT_INTERIOR);
	if (call->generic_context != RS_CALL_NO_CONTEXT)
		pass_hidden(layout, call->generic_context == RS_CALL_METHOD_CONTEXT
					    ? RS_ARGUMENT_METHOD_CONTEXT
					    : RS_ARGUMENT_TYPE_CONTEXT);
}

enum rs_decoded rs_signature_arguments(const struct rs_call *call, struct rs_arguments *arguments)
{
	struct layout layout = {
		.call = call,
		.bits = rs_bits_over(call->input, call->signature.address,
				     rs_min(call->signature.size, MOST_SIGNATURE)),
		.arguments = arguments,
	};
	struct rs_bits *bits = &layout.bits;
	uint32_t convention = rs_bits_read(bits, 8), count;

	arguments->count = 0;
	if ((convention & RS_CONVENTION_KIND) != RS_CONVENTION_DEFAULT ||
	    convention & RS_CONVENTION_EXPLICIT_THIS)
		return RS_DECODE_CANNOT_TELL;
	if (convention & RS_CONVENTION_GENERIC)
		rs_read_compressed(bits);
	count = rs_read_compressed(bits);
	pass_hidden_arguments(&layout, convention);
	for (; count > 0 && rs_bits_good(bits); count--) {
		struct rs_value_layout value;

		if (!read_value(&layout, &value))
			rs_bits_fail(bits, RS_DECODE_CANNOT_TELL);
		else if (rs_bits_require(bits, value.size > 0))
			pass(&layout, &value);
	}
	if (!rs_bits_good(bits))
		arguments->count = 0;
	return bits->result;
}
