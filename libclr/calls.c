/* While the runtime compiles or binds a method, its arguments belong to no method's frame. */
#include <string.h>

#include "arch/arch.h"
#include "libclr/assemblies.h"
#include "libclr/formats/gcrefmap.h"
#include "libclr/formats/signature.h"
#include "libclr/names.h"
#include "libclr/transitions.h"
#include "libclr/types.h"

/* Members of Frames that the contract does not give. Each must prove to be what we take it for: a
 * method, an interface with that slot, a cell of an import section, or known flags. */
enum {
	METHOD_AT = 24,
	DISPATCH_TYPE_AT = 32,
	DISPATCH_SLOT_AT = 40,
	DISPATCH_CELL_AT = 56,
	EXTERNAL_CELL_AT = 40,
	HELPER_FLAGS_AT = 32,
	HELPER_ARGUMENTS = 2, /* a flag for each says that it is an object */
};

enum {
	ELEMENT_FLOAT = 0x0c,
	ELEMENT_DOUBLE = 0x0d,
	ELEMENT_STRUCT = 0x11,
	BOX_OVERHEAD = 16,
	LARGEST_IN_REGISTERS = 16,
};

struct callee {
	struct rs_clr *clr;
	struct rs_clr_method method;
	const struct rs_clr_assembly *assembly;
};

/* Before a MethodTable lie the number of runs of references in a boxed value, and before that each
 * run's length, less the base size, and offset. */
static bool mark_references(struct rs_clr *clr, uint64_t address, const struct rs_clr_type *type,
			    struct rs_value_layout *layout)
{
	uint64_t runs = type->has_references ? rs_clr_word(clr, address - RS_WORD) : 0;

	if (runs > RS_VALUE_MOST_WORDS)
		return false;
	for (uint64_t run = address - RS_WORD; runs-- > 0;) {
		run -= 2 * RS_WORD;
		uint64_t length = rs_clr_word(clr, run) + type->base_size;
		uint64_t offset = rs_clr_word(clr, run + RS_WORD) - RS_WORD;

		if (offset > layout->size || length > layout->size - offset)
			return false;
		memset(layout->words + offset / RS_WORD, RS_WORD_OBJECT, length / RS_WORD);
	}
	return true;
}

/* The contract does not give fields. So we cannot tell which registers take the numbers of a
 * small struct, nor where a ref struct has its references. */
static bool describe_struct(struct rs_clr *clr, uint64_t address, const struct rs_clr_type *type,
			    struct rs_value_layout *layout)
{
	layout->size = type->base_size - BOX_OVERHEAD;
	if (type->stack_only || layout->size > RS_WORD * RS_VALUE_MOST_WORDS ||
	    !mark_references(clr, address, type, layout))
		return false;
	return layout->size > LARGEST_IN_REGISTERS ||
	       !memchr(layout->words, RS_WORD_INTEGER, layout->size / RS_WORD);
}

static bool describe_type(struct rs_clr *clr, uint64_t handle, struct rs_value_layout *layout)
{
	struct rs_clr_type type;

	if (rs_clr_is_description(handle) || !rs_clr_read_type(clr, handle, &type))
		return false;
	uint64_t element = rs_clr_get(clr, type.class_record, RS_CLR_CLASS_ELEMENT_TYPE);

	layout->size = RS_WORD;
	if (type.category != RS_CLR_VALUE_TYPE)
		layout->words[0] = RS_WORD_OBJECT;
	else if (element == ELEMENT_FLOAT || element == ELEMENT_DOUBLE)
		layout->words[0] = RS_WORD_FLOAT;
	else if (element == ELEMENT_STRUCT)
		return describe_struct(clr, handle, &type, layout);
	return true;
}

static bool describe_span(const struct callee *callee, uint32_t token,
			  struct rs_value_layout *layout)
{
	char name[RS_METADATA_NAME_SIZE];

	rs_metadata_type_name(&callee->assembly->metadata, token, name, sizeof name);
	*layout = (struct rs_value_layout){ .size = 2 * RS_WORD, .words = { RS_WORD_INTERIOR } };
	return strcmp(name, "System.Span`1") == 0 || strcmp(name, "System.ReadOnlySpan`1") == 0;
}

static bool describe(void *context, const struct rs_type_question *question,
		     struct rs_value_layout *layout)
{
	const struct callee *callee = context;
	struct rs_clr *clr = callee->clr;
	struct rs_clr_instantiation arguments = question->form == RS_FORM_TYPE_PARAMETER
							? callee->method.owner.arguments
							: callee->method.arguments;

	if (question->form == RS_FORM_INSTANCE)
		return describe_span(callee, question->token, layout);
	if (question->form == RS_FORM_VALUE_TYPE)
		return describe_type(
			clr, rs_clr_loaded_type(clr, callee->assembly->module, question->token),
			layout);
	return question->index < arguments.count &&
	       describe_type(clr, rs_clr_word(clr, arguments.handles + question->index * RS_WORD),
			     layout);
}

/* Shared code must be told its instantiation, unless `this` gives it. */
static enum rs_call_context context_of(const struct rs_clr_method *method)
{
	if (method->unboxing || method->instantiating)
		return RS_CALL_NO_CONTEXT;
	if (method->arguments.count > 0)
		return method->shared || method->owner.shared ? RS_CALL_METHOD_CONTEXT
							      : RS_CALL_NO_CONTEXT;
	return method->owner.shared && (method->is_static || method->owner.category != RS_CLR_CLASS)
		       ? RS_CALL_TYPE_CONTEXT
		       : RS_CALL_NO_CONTEXT;
}

/* A call that is still being dispatched has no hidden argument yet. */
static bool by_signature(struct rs_clr *clr, uint64_t address, bool dispatching,
			 struct rs_arguments *arguments)
{
	struct callee callee = { .clr = clr };
	const struct rs_clr_method *method = &callee.method;

	if (!rs_clr_read_method(clr, address, &callee.method) ||
	    method->kind == RS_CLR_METHOD_DYNAMIC || method->kind == RS_CLR_METHOD_OF_ARRAY ||
	    !(callee.assembly = rs_clr_assembly(clr, method->owner.module)))
		return false;
	struct rs_call call = {
		.input = rs_clr_input(clr),
		.this_is_interior =
			method->owner.category == RS_CLR_VALUE_TYPE && !method->unboxing,
		.without_this =
			strcmp(rs_clr_method_name(clr, address), "System.String..ctor") == 0,
		.generic_context = dispatching ? RS_CALL_NO_CONTEXT : context_of(method),
		.describe = describe,
		.context = &callee,
	};

	return rs_metadata_signature(&callee.assembly->metadata, method->token, &call.signature) ==
		       RS_DECODED &&
	       rs_signature_arguments(&call, arguments) == RS_DECODED;
}

static bool by_cell(struct rs_clr *clr, uint64_t cell, struct rs_arguments *arguments)
{
	struct rs_clr_code code;
	struct rs_r2r r2r;
	uint64_t map;

	rs_clr_find_code(clr, cell, &code);
	const struct rs_clr_assembly *assembly =
		code.module ? rs_clr_assembly(clr, code.module) : NULL;

	return assembly && rs_range_holds(assembly->range, cell) &&
	       rs_r2r_open(&r2r, &assembly->pe) == RS_DECODED &&
	       rs_gcrefmap_find(&r2r, (uint32_t)(cell - assembly->range.start), &map) ==
		       RS_DECODED &&
	       rs_gcrefmap_decode(rs_clr_input(clr), map, arguments) == RS_DECODED;
}

static bool by_flags(uint64_t flags, struct rs_arguments *arguments)
{
	for (uint32_t i = 0; i < HELPER_ARGUMENTS; i++)
		if (flags >> i & 1)
			arguments->at[arguments->count++] =
				(struct rs_argument){ i * (uint32_t)RS_WORD, RS_ARGUMENT_OBJECT };
	return flags >> HELPER_ARGUMENTS == 0;
}

static bool of_dispatch(struct rs_clr *clr, uint64_t frame, uint64_t *method,
			struct rs_arguments *arguments)
{
	if (*method == 0)
		*method = rs_clr_method_in_slot(
			clr, rs_clr_word(clr, frame + DISPATCH_TYPE_AT),
			(uint32_t)rs_clr_number(clr, frame + DISPATCH_SLOT_AT, sizeof(uint32_t)));
	return by_cell(clr, rs_clr_word(clr, frame + DISPATCH_CELL_AT), arguments) ||
	       by_signature(clr, *method, true, arguments);
}

bool rs_clr_call_arguments(struct rs_clr *clr, uint64_t frame, uint64_t *method,
			   struct rs_arguments *arguments)
{
	uint64_t kind = rs_clr_word(clr, frame);

	arguments->count = 0;
	*method = rs_clr_word(clr, frame + METHOD_AT);
	if (kind == rs_clr_global(clr, RS_CLR_HELPER_FRAME))
		return by_flags(rs_clr_number(clr, frame + HELPER_FLAGS_AT, sizeof(uint32_t)),
				arguments);
	if (kind == rs_clr_global(clr, RS_CLR_EXTERNAL_FRAME))
		return by_cell(clr, rs_clr_word(clr, frame + EXTERNAL_CELL_AT), arguments);
	if (kind == rs_clr_global(clr, RS_CLR_DISPATCH_FRAME))
		return of_dispatch(clr, frame, method, arguments);
	return kind != rs_clr_global(clr, RS_CLR_CALLI_FRAME) &&
	       by_signature(clr, *method, false, arguments);
}
