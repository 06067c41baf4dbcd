/* The fields of types (FieldDesc). */
#pragma once

#include "libclr/formats/elements.h"
#include "libclr/loaded.h"

enum rs_clr_storage {
	RS_CLR_IN_OBJECT,
	RS_CLR_STATIC,
	RS_CLR_THREAD_STATIC,
};

struct rs_clr_declared {
	uint32_t token;
	uint32_t offset;         /* in a struct, or after an object's first word; see statics.h */
	enum rs_element element; /* RS_ELEMENT_CLASS for any reference; an enum is its integer */
	enum rs_clr_storage storage;
};

struct rs_clr_declarations {
	RS_ARRAY_OF(struct rs_clr_declared);
};

/* Sets `fields` to those that the type itself declares, as far as they make sense. A lack of memory
 * is noted in `clr`. */
void rs_clr_list_fields(struct rs_clr *clr, uint64_t type, struct rs_clr_declarations *fields);

/* "" if it is not known. */
void rs_clr_field_name(struct rs_clr *clr, const struct rs_clr_type *owner, uint32_t token,
		       char *name, size_t size);

/* What a field of this type handle would have as its `element`. */
enum rs_element rs_clr_element_of(struct rs_clr *clr, uint64_t handle);

/* Of a field that is a struct: a type with its layout and the names of its fields, or 0. */
uint64_t rs_clr_struct_of(struct rs_clr *clr, const struct rs_clr_loaded *loaded,
			  const struct rs_clr_type *owner, uint32_t token);
