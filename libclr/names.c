#include "libclr/names.h"

#include <string.h>

#include "arch/arch.h"
#include "base/map.h"
#include "libclr/assemblies.h"
#include "libclr/types.h"

enum {
	LONGEST_NAME = 1024,
	DEEPEST = 8,
	ELEMENT_POINTER = 0x0f,
	ELEMENT_REFERENCE = 0x10,
};

enum form {
	FORM_METHOD,
	FORM_TYPE,
	FORM_GUESSED_TYPE
};

struct rs_clr_names {
	struct rs_map texts; /* by address and form */
};

struct writer {
	struct rs_clr *clr;
	int depth;
	size_t length;
	char text[LONGEST_NAME];
};

static bool is_full(const struct writer *writer)
{
	return writer->length == sizeof writer->text - 1;
}

static void put_part(struct writer *writer, const char *text, size_t length)
{
	length = rs_min(length, sizeof writer->text - 1 - writer->length);
	memcpy(writer->text + writer->length, text, length);
	writer->length += length;
}

static void put(struct writer *writer, const char *text)
{
	put_part(writer, text, strlen(text));
}

/* Without the "`2" that counts a type's parameters. */
static void put_plain(struct writer *writer, const char *name)
{
	if (*name == '\0')
		put(writer, "?");
	while (*name != '\0') {
		size_t length = strcspn(name, "`");

		put_part(writer, name, length);
		name += length;
		name += strspn(name, "`0123456789");
	}
}

static void put_type(struct writer *writer, uint64_t handle);

// NOLINTBEGIN(misc-no-recursion): put_type() bounds the depth
static void put_arguments(struct writer *writer, struct rs_clr_instantiation arguments)
{
	for (uint32_t i = 0; i < arguments.count && !is_full(writer); i++) {
		put(writer, i == 0 ? "<" : ", ");
		put_type(writer, rs_clr_word(writer->clr, arguments.handles + i * RS_WORD));
	}
	if (arguments.count > 0)
		put(writer, ">");
}

static void put_description(struct writer *writer, uint64_t description)
{
	uint64_t kind = rs_clr_get(writer->clr, description, RS_CLR_DESCRIPTION_KIND);

	if (kind != ELEMENT_POINTER && kind != ELEMENT_REFERENCE) {
		put(writer, "?");
		return;
	}
	put_type(writer, rs_clr_get(writer->clr, description, RS_CLR_DESCRIPTION_TARGET));
	put(writer, kind == ELEMENT_POINTER ? "*" : "&");
}

static void put_array(struct writer *writer, const struct rs_clr_type *type)
{
	uint64_t rank = type->category == RS_CLR_VECTOR
				? 1
				: rs_clr_get(writer->clr, type->class_record, RS_CLR_CLASS_RANK);

	put_type(writer, type->element);
	put(writer, "[");
	while (rank-- > 1)
		put(writer, ",");
	put(writer, "]");
}

static void put_named(struct writer *writer, const struct rs_clr_type *type)
{
	const struct rs_clr_assembly *assembly = rs_clr_assembly(writer->clr, type->module);
	char name[RS_METADATA_NAME_SIZE] = "";

	if (assembly)
		rs_metadata_type_name(&assembly->metadata, type->token, name, sizeof name);
	put_plain(writer, name);
	put_arguments(writer, type->arguments);
}

static void put_type(struct writer *writer, uint64_t handle)
{
	struct rs_clr_type type;

	if (++writer->depth > DEEPEST)
		put(writer, "...");
	else if (rs_clr_is_description(handle))
		put_description(writer, rs_align_down(handle, RS_WORD));
	else if (!rs_clr_read_type(writer->clr, handle, &type))
		put(writer, "?");
	else if (type.element != 0)
		put_array(writer, &type);
	else
		put_named(writer, &type);
	writer->depth--;
}
// NOLINTEND(misc-no-recursion)

static void put_string_at(struct writer *writer, uint64_t address)
{
	for (char byte;
	     !is_full(writer) && (byte = (char)rs_clr_number(writer->clr, address++, 1));)
		put_part(writer, &byte, 1);
}

/* The metadata gives it after that of its type, which lacks the arguments. */
static void put_own_name(struct writer *writer, const struct rs_clr_method *method)
{
	const struct rs_clr_assembly *assembly = rs_clr_assembly(writer->clr, method->owner.module);
	char type[RS_METADATA_NAME_SIZE];
	char whole[2 * RS_METADATA_NAME_SIZE];

	if (assembly && method->kind != RS_CLR_METHOD_OF_ARRAY &&
	    rs_metadata_type_name(&assembly->metadata, method->owner.token, type, sizeof type) ==
		    RS_DECODED &&
	    rs_metadata_method_name(&assembly->metadata, method->token, whole, sizeof whole) ==
		    RS_DECODED &&
	    strncmp(whole, type, strlen(type)) == 0)
		put(writer, whole + strlen(type));
	else
		put(writer, ".?");
}

static void put_method(struct writer *writer, uint64_t address)
{
	struct rs_clr_method method;

	if (!rs_clr_read_method(writer->clr, address, &method))
		return;
	if (method.kind == RS_CLR_METHOD_DYNAMIC) {
		put_string_at(writer, rs_clr_get(writer->clr, address, RS_CLR_DYNAMIC_NAME));
		return;
	}
	put_type(writer, method.owner_address);
	put_own_name(writer, &method);
	put_arguments(writer, method.arguments);
}

static void put_name(struct writer *writer, uint64_t address, enum form form)
{
	struct rs_clr_type type;
	uint64_t faults = writer->clr->faults;

	if (form == FORM_METHOD) {
		put_method(writer, address);
	} else if (rs_clr_read_type(writer->clr, address, &type)) {
		put_type(writer, address);
		put(writer, form == FORM_GUESSED_TYPE ? "?" : "");
	}
	writer->clr->faults = faults; /* no root is lost with a name */
}

static const char *name_of(struct rs_clr *clr, uint64_t address, enum form form)
{
	const uint64_t key[] = { address, form };

	if (!clr->names)
		clr->names = calloc(1, sizeof *clr->names);
	const char *text = clr->names ? rs_map_find(&clr->names->texts, key, sizeof key) : NULL;

	if (!text && clr->names) {
		struct writer writer = { .clr = clr };

		put_name(&writer, address, form);
		text = rs_map_add(&clr->names->texts, key, sizeof key, writer.text,
				  writer.length + 1);
	}
	clr->out_of_memory |= !text;
	return text ? text : "";
}

const char *rs_clr_method_name(struct rs_clr *clr, uint64_t method)
{
	return name_of(clr, method, FORM_METHOD);
}

const char *rs_clr_type_name(struct rs_clr *clr, uint64_t type, bool guess)
{
	return name_of(clr, type, guess ? FORM_GUESSED_TYPE : FORM_TYPE);
}

void rs_clr_names_free(struct rs_clr_names *names)
{
	if (names)
		rs_map_free(&names->texts);
	free(names);
}
