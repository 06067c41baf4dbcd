/* The references among the arguments of a call that a transition Frame holds up. */
#pragma once

#include "arch/arch.h"
#include "libclr/formats/input.h"

enum {
	RS_ARGUMENTS_MOST = 256, /* with more, the result is RS_DECODE_CANNOT_TELL */
};

enum rs_argument_kind {
	RS_ARGUMENT_OBJECT,
	RS_ARGUMENT_INTERIOR,
	/* These are no references. They keep a collectible assembly loaded. */
	RS_ARGUMENT_METHOD_CONTEXT, /* a MethodDesc */
	RS_ARGUMENT_TYPE_CONTEXT,   /* a MethodTable */
};

/* Empty after any result but RS_DECODED. */
struct rs_arguments {
	uint32_t count;
	struct rs_argument {
		uint32_t offset; /* in the TransitionBlock */
		enum rs_argument_kind kind;
	} at[RS_ARGUMENTS_MOST];
};
