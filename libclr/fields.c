#include "libclr/fields.h"

#include "arch/arch.h"
#include "libclr/assemblies.h"

/* The contract does not give a FieldDesc. Each must name a type of the class that lists it. */
struct description {
	uint64_t owner;
	uint32_t row : 24, is_static : 1, in_thread : 1, in_file : 1;
	uint32_t offset : 27, element : 5;
};

enum {
	FIELD_SIGNATURE = 0x06,
	DEEPEST = 16,
	MOST_CANDIDATES = 1 << 12,
};

static uint64_t instance_count(struct rs_clr *clr, uint64_t address)
{
	struct rs_clr_type type;

	return address != 0 && rs_clr_read_type(clr, address, &type)
		       ? rs_clr_get(clr, type.class_record, RS_CLR_CLASS_INSTANCE_FIELDS)
		       : 0;
}

void rs_clr_list_fields(struct rs_clr *clr, uint64_t type, struct rs_clr_declarations *fields)
{
	struct rs_clr_type own, named;
	struct description it;

	fields->count = 0;
	if (!rs_clr_read_type(clr, type, &own))
		return;
	uint64_t first = rs_clr_get(clr, own.class_record, RS_CLR_CLASS_FIELDS);
	uint16_t count = (uint16_t)(instance_count(clr, type) -
				    instance_count(clr, rs_clr_get(clr, type, RS_CLR_TYPE_PARENT)) +
				    rs_clr_get(clr, own.class_record, RS_CLR_CLASS_STATIC_FIELDS));

	for (uint64_t i = 0; i < count && rs_clr_copy(clr, first + i * sizeof it, &it, sizeof it) &&
			     rs_clr_read_type(clr, it.owner, &named) && named.token == own.token &&
			     named.module == own.module;
	     i++) {
		struct rs_clr_declared field = { RS_TOKEN_FIELD | it.row, it.offset,
						 (enum rs_element)it.element,
						 it.in_thread   ? RS_CLR_THREAD_STATIC
						 : it.is_static ? RS_CLR_STATIC
								: RS_CLR_IN_OBJECT };

		clr->out_of_memory |= !it.in_file && !rs_array_push(fields, field);
	}
}

void rs_clr_field_name(struct rs_clr *clr, const struct rs_clr_type *owner, uint32_t token,
		       char *name, size_t size)
{
	const struct rs_clr_assembly *assembly = rs_clr_assembly(clr, owner->module);

	name[0] = '\0';
	if (assembly)
		rs_metadata_member_name(&assembly->metadata, token, name, size);
}

enum rs_element rs_clr_element_of(struct rs_clr *clr, uint64_t handle)
{
	struct rs_clr_type type;

	if (rs_clr_is_description(handle))
		return RS_ELEMENT_POINTER;
	return rs_clr_read_type(clr, handle, &type) && type.category == RS_CLR_VALUE_TYPE
		       ? (enum rs_element)rs_clr_get(clr, type.class_record,
						     RS_CLR_CLASS_ELEMENT_TYPE)
		       : RS_ELEMENT_CLASS;
}

struct matcher {
	struct rs_clr *clr;
	const struct rs_clr_type *owner; /* of the signature */
	struct rs_bits bits;
};

static uint64_t argument_of(struct rs_clr *clr, const struct rs_clr_type *type, uint32_t index)
{
	return index < type->arguments.count
		       ? rs_clr_word(clr, type->arguments.handles + index * RS_WORD)
		       : 0;
}

static uint32_t read_element(struct rs_bits *bits)
{
	uint32_t element;

	while ((element = rs_bits_read(bits, 8)) == RS_ELEMENT_REQUIRED_MODIFIER ||
	       element == RS_ELEMENT_OPTIONAL_MODIFIER)
		rs_read_compressed(bits);
	return element;
}

static uint64_t read_named(struct matcher *matcher)
{
	uint32_t token = rs_type_token(rs_read_compressed(&matcher->bits));

	return token != 0 && token < RS_TOKEN_TYPE_SPEC
		       ? rs_clr_loaded_type(matcher->clr, matcher->owner->module, token)
		       : 0;
}

/* Instantiations that differ only in references share their class, and so their layout. */
static bool is_laid_out_as(struct rs_clr *clr, uint64_t handle, const struct rs_clr_type *type)
{
	struct rs_clr_type other;

	return rs_clr_read_type(clr, handle, &other) &&
	       (other.class_record == type->class_record ||
		(other.category != RS_CLR_VALUE_TYPE && type->category != RS_CLR_VALUE_TYPE));
}

/* Reads a type from the signature, and says whether `handle` has its layout. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it. */
static bool matches(struct matcher *matcher, uint64_t handle, int depth)
{
	struct rs_clr *clr = matcher->clr;
	struct rs_bits *bits = &matcher->bits;
	uint64_t start = bits->at;
	uint32_t element = read_element(bits);
	struct rs_clr_type type, generic;

	if (depth == DEEPEST || !rs_clr_read_type(clr, handle, &type))
		return false;
	if (element == RS_ELEMENT_TYPE_PARAMETER)
		return is_laid_out_as(
			clr, argument_of(clr, matcher->owner, rs_read_compressed(bits)), &type);
	if (element == RS_ELEMENT_VALUE_TYPE)
		return read_named(matcher) == handle;
	if (element != RS_ELEMENT_INSTANCE || read_element(bits) != RS_ELEMENT_VALUE_TYPE) {
		bool is_number = element <= RS_ELEMENT_DOUBLE || element == RS_ELEMENT_NATIVE_INT ||
				 element == RS_ELEMENT_NATIVE_UINT;

		bits->at = start;
		rs_skip_type(bits);
		return rs_clr_element_of(clr, handle) == (is_number ? element : RS_ELEMENT_CLASS);
	}
	bool same = rs_clr_read_type(clr, read_named(matcher), &generic) &&
		    generic.module == type.module && generic.token == type.token &&
		    rs_read_compressed(bits) == type.arguments.count;

	for (uint32_t i = 0; same && i < type.arguments.count; i++)
		same = matches(matcher, argument_of(clr, &type, i), depth + 1);
	return same && rs_bits_good(bits);
}

static uint64_t find_instance(struct matcher *matcher, const struct rs_clr_loaded *loaded,
			      uint64_t start)
{
	struct rs_clr_type generic;

	if (read_element(&matcher->bits) != RS_ELEMENT_VALUE_TYPE ||
	    !rs_clr_read_type(matcher->clr, read_named(matcher), &generic))
		return 0;
	size_t first = rs_clr_loaded_from(loaded, &generic);

	for (size_t i = first;
	     i < rs_min(loaded->count, first + MOST_CANDIDATES) &&
	     loaded->at[i].module == generic.module && loaded->at[i].token == generic.token;
	     i++) {
		matcher->bits.at = start;
		if (matches(matcher, loaded->at[i].address, 0))
			return loaded->at[i].address;
	}
	return 0;
}

uint64_t rs_clr_struct_of(struct rs_clr *clr, const struct rs_clr_loaded *loaded,
			  const struct rs_clr_type *owner, uint32_t token)
{
	const struct rs_clr_assembly *assembly = rs_clr_assembly(clr, owner->module);
	struct rs_blob signature;

	if (!assembly ||
	    rs_metadata_signature(&assembly->metadata, token, &signature) != RS_DECODED)
		return 0;
	struct matcher matcher = {
		clr, owner, rs_bits_over(rs_clr_input(clr), signature.address, signature.size)
	};

	if (rs_bits_read(&matcher.bits, 8) != FIELD_SIGNATURE)
		return 0;
	uint64_t start = matcher.bits.at;

	switch (read_element(&matcher.bits)) {
	case RS_ELEMENT_TYPE_PARAMETER:
		return argument_of(clr, owner, rs_read_compressed(&matcher.bits));
	case RS_ELEMENT_VALUE_TYPE:
		return read_named(&matcher);
	case RS_ELEMENT_INSTANCE:
		return find_instance(&matcher, loaded, start);
	default:
		return 0;
	}
}
