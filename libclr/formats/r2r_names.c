#include "libclr/formats/r2r_names.h"

#include <string.h>

#include "libclr/formats/elements.h"

enum {
	MOST_DEPTH = 16,
};

struct writer {
	const struct rs_metadata *metadata;
	struct rs_bits bits; /* the signature; its result is that of the whole */
	char *text;
	size_t size, length;
};

static void put(struct writer *to, const char *text)
{
	for (; *text && to->length + 1 < to->size; text++) {
		if (*text == '`') /* the count of a type's parameters */
			text += strspn(text + 1, "0123456789");
		else
			to->text[to->length++] = *text;
	}
}

static bool goes_on(const struct writer *to)
{
	return rs_bits_good(&to->bits) && to->length + 1 < to->size;
}

static void put_named_type(struct writer *to, uint32_t token)
{
	char name[RS_METADATA_NAME_SIZE];
	enum rs_decoded result = rs_metadata_type_name(to->metadata, token, name, sizeof name);

	if (result != RS_DECODE_ABSENT)
		rs_bits_fail(&to->bits, result);
	put(to, result == RS_DECODED ? name : "?");
}

static const char *built_in_name(uint32_t element)
{
	static const char *const names[] = {
		[RS_ELEMENT_VOID] = "Void",
		"Boolean",
		"Char",
		"SByte",
		"Byte",
		"Int16",
		"UInt16",
		"Int32",
		"UInt32",
		"Int64",
		"UInt64",
		"Single",
		"Double",
		"String",
		[RS_ELEMENT_NATIVE_INT] = "IntPtr",
		"UIntPtr",
		[RS_ELEMENT_OBJECT] = "Object",
		[RS_ELEMENT_R2R_CANON] = "__Canon",
	};

	return element < sizeof names / sizeof *names ? names[element] : NULL;
}

static void put_type(struct writer *to, bool is_foreign, unsigned depth);

/* NOLINTBEGIN(misc-no-recursion): MOST_DEPTH bounds it. */
static void put_arguments(struct writer *to, bool is_foreign, unsigned depth)
{
	uint32_t count = rs_read_compressed(&to->bits);

	for (uint32_t i = 0; i < count && goes_on(to); i++) {
		put(to, i == 0 ? "<" : ", ");
		put_type(to, is_foreign, depth + 1);
	}
	put(to, ">");
}

/* `is_foreign`: its tokens are another assembly's. */
static void put_type(struct writer *to, bool is_foreign, unsigned depth)
{
	struct rs_bits *bits = &to->bits;
	uint64_t start = bits->at;
	uint32_t element = rs_bits_read(bits, 8);
	bool names_module = element == RS_ELEMENT_R2R_MODULE;

	if (names_module) {
		rs_read_compressed(bits);
		element = rs_bits_read(bits, 8);
	}
	if (depth > MOST_DEPTH)
		element = 0;
	if (built_in_name(element)) {
		put(to, "System.");
		put(to, built_in_name(element));
	} else if (element == RS_ELEMENT_CLASS || element == RS_ELEMENT_VALUE_TYPE) {
		uint32_t token = rs_type_token(rs_read_compressed(bits));

		put_named_type(to, is_foreign || names_module ? 0 : token);
	} else if (element == RS_ELEMENT_INSTANCE) {
		put_type(to, is_foreign || names_module, depth + 1);
		put_arguments(to, is_foreign, depth);
	} else {
		/* Arrays are references, for which code is shared. */
		put(to, "?");
		bits->at = start;
		rs_skip_type(bits);
	}
}
/* NOLINTEND(misc-no-recursion) */

enum rs_decoded rs_r2r_method_name(const struct rs_r2r *r2r, const struct rs_metadata *metadata,
				   const struct rs_r2r_method *method, char *name, size_t size)
{
	struct writer to = { .metadata = metadata, .text = name, .size = size };
	char member[RS_METADATA_NAME_SIZE];
	uint32_t flags = 0, owner = 0;

	if (method->signature) {
		to.bits = rs_pe_bits(&r2r->pe, method->signature);
		flags = rs_read_compressed(&to.bits);
	}
	rs_bits_fail(&to.bits,
		     rs_metadata_member_name(metadata, method->token, member, sizeof member));
	if (flags & RS_R2R_HAS_OWNER) {
		put_type(&to, false, 0);
	} else {
		rs_bits_fail(&to.bits, rs_metadata_method_owner(metadata, method->token, &owner));
		put_named_type(&to, owner);
	}
	put(&to, ".");
	put(&to, member);
	if (flags & RS_R2R_HAS_INSTANTIATION && goes_on(&to)) {
		rs_read_compressed(&to.bits); /* the method's row */
		put_arguments(&to, false, 0);
	}
	if (size > 0)
		name[rs_bits_good(&to.bits) ? to.length : 0] = '\0';
	return to.bits.result;
}
