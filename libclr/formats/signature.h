/* Where a method's signature puts references, under CoreCLR's System V x86-64 convention. */
#pragma once

#include "libclr/formats/arguments.h"
#include "libclr/formats/metadata.h"

/* A type that the signature alone does not settle. */
struct rs_type_question {
	enum rs_type_form {
		RS_FORM_VALUE_TYPE,      /* a struct or an enum: `token` */
		RS_FORM_INSTANCE,        /* of the generic value type `token` */
		RS_FORM_TYPE_PARAMETER,  /* number `index` of the method's type */
		RS_FORM_METHOD_PARAMETER /* number `index` of the method */
	} form;
	uint32_t token; /* a TypeDef or TypeRef of the signature's module */
	uint32_t index;
	struct rs_blob type; /* its whole encoding */
};

/* What 8 bytes of a value hold. */
enum rs_word_class {
	RS_WORD_INTEGER, /* anything but the following */
	RS_WORD_FLOAT,   /* only floats and doubles */
	RS_WORD_OBJECT,
	RS_WORD_INTERIOR,
};

enum {
	RS_VALUE_MOST_WORDS = 64
};

/* A reference is { 8, false, { RS_WORD_OBJECT } }, an enum { 4, false, { RS_WORD_INTEGER } }. */
struct rs_value_layout {
	uint32_t size;                      /* in bytes; at most 8 * RS_VALUE_MOST_WORDS */
	bool in_memory;                     /* never in registers, though of 16 bytes or less */
	uint8_t words[RS_VALUE_MOST_WORDS]; /* enum rs_word_class */
};

struct rs_call {
	struct rs_input input;
	struct rs_blob signature; /* which says whether there is a `this` */
	/* A value type's method, unless it is entered through an unboxing stub. */
	bool this_is_interior;
	/* A String constructor: the signature has `this`, but none is passed. */
	bool without_this;
	/* The hidden argument of shared generic code. */
	enum rs_call_context {
		RS_CALL_NO_CONTEXT,
		RS_CALL_METHOD_CONTEXT,
		RS_CALL_TYPE_CONTEXT
	} generic_context;
	/* Fills the zeroed `layout`, or declines with false. NULL declines everything. */
	bool (*describe)(void *context, const struct rs_type_question *question,
			 struct rs_value_layout *layout);
	void *context;
};

/* A return buffer is listed as RS_ARGUMENT_INTERIOR. RS_DECODE_CANNOT_TELL: variable arguments, or
 * a declined type that matters. */
enum rs_decoded rs_signature_arguments(const struct rs_call *call, struct rs_arguments *arguments);
